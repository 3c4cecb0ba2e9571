/* In place of libFuzzer: runs the files named, or else the samples and seeded mutations of them. */
#include "fuzz/support/fuzz.h"
#include "support/check.h"

enum { LONGEST = 8192 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static unsigned char bytes[LONGEST];
static size_t length;
static uint64_t seed = 1;

static void splice(size_t place, size_t removed, const char *text, size_t added)
{
    removed = smaller(removed, length - place);
    if (length - removed + added > LONGEST)
        return;
    memmove(bytes + place + added, bytes + place + removed, length - place - removed);
    memcpy(bytes + place, text, added);
    length += added - removed;
}

static void mutate(const char *other)
{
    static const char *const edges[] = {
        "0", "-1", "ff", "2147483647", "99999999999999999999", " ", "=", ":", ",", "[", "\r\n", ""};
    size_t place = random_below(&seed, length + 1), removed = random_below(&seed, 4);
    size_t start = random_below(&seed, strlen(other) + 1);
    const char *edge = edges[random_below(&seed, COUNT_OF(edges))];
    if (random_below(&seed, 2))
        splice(place, removed * removed, edge, strlen(edge));
    else
        splice(place, removed, other + start, random_below(&seed, strlen(other + start) + 1));
}

static void make_input(int run, int sample_count)
{
    if (!sample_count) {
        length = random_below(&seed, LONGEST / 16);
        for (size_t index = 0; index < length; index++)
            bytes[index] = (unsigned char)random_below(&seed, 256);
        return;
    }
    length = 0;
    splice(0, 0, fuzzer_sample(run % sample_count), strlen(fuzzer_sample(run % sample_count)));
    for (uint64_t left = run < sample_count ? 0 : 1 + random_below(&seed, 3); left; left--)
        mutate(fuzzer_sample((int)random_below(&seed, (uint64_t)sample_count)));
}

int main(int count, char **arguments)
{
    for (int index = 1; index < count; index++) {
        FILE *file = fopen(arguments[index], "r");
        REQUIRE(file);
        length = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        LLVMFuzzerTestOneInput(bytes, length);
    }
    int sample_count = 0;
    while (fuzzer_sample(sample_count))
        sample_count++;
    for (int run = 0; count == 1 && run < fuzzer.quick_runs; run++) {
        make_input(run, sample_count);
        LLVMFuzzerTestOneInput(bytes, length);
    }
    return EXIT_SUCCESS;
}
