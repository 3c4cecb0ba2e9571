/* Runs a target on one input, as libFuzzer asks. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz/support/fuzz.h"

static jmp_buf refusal;

void __wrap_fatal_with_status(int status, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    REQUIRE(status && *text);
    longjmp(refusal, 1);
}

/* What a refusal abandons is no leak, since it would have ended the process. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0:allocator_may_return_null=1";
}

static void run(Input input)
{
    static Input rest;
    rest = input;
    if (!setjmp(refusal))
        fuzzer.run(&rest);
    if (fuzzer.tidy)
        fuzzer.tidy();
}

/* libFuzzer's counts of coverage, which a child must hand back. */
extern char __start___sancov_cntrs[] __attribute__((weak));
extern char __stop___sancov_cntrs[] __attribute__((weak));

__attribute__((no_sanitize("address"))) static void copy_counts(volatile char *to, const char *from,
                                                                size_t length)
{
    while (length--)
        *to++ = *from++;
}

static void run_in_child(Input input)
{
    static char *counts;
    size_t length = (uintptr_t)__stop___sancov_cntrs - (uintptr_t)__start___sancov_cntrs;
    if (!counts)
        counts = mmap(NULL, length + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child) {
        alarm(60);
        run(input);
        copy_counts(counts, __start___sancov_cntrs, length);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    REQUIRE(status == 0);
    copy_counts(__start___sancov_cntrs, counts, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    (fuzzer.needs_own_process ? run_in_child : run)((Input){bytes, length});
    return 0;
}

const char *fuzzer_sample(int index)
{
    static char *text;
    if (!fuzzer.sample_file)
        return fuzzer.samples ? fuzzer.samples[index] : NULL;
    if (!text) {
        FILE *file = fopen(fuzzer.sample_file, "r");
        REQUIRE(file && getdelim(&text, &(size_t){}, '\0', file) > 0);
        fclose(file);
    }
    return index ? NULL : text;
}

/* A folder as the last argument is libFuzzer's corpus, which starts with the samples. */
int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    const char *folder = (*arguments)[*count - 1];
    for (int index = 0; fuzzer_sample(index); index++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/sample-%d", folder, index);
        FILE *file = fopen(path, "w");
        if (file) {
            fputs(fuzzer_sample(index), file);
            fclose(file);
        }
    }
    return 0;
}
