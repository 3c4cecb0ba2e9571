/* Host files, lists of hosts, and Slurm's. The first line of an input is Slurm's counts. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/support/fuzz.h"
#include "mpiexec/hosts.h"

static void check(HostList *list, bool is_valid, const Problem *problem)
{
    REQUIRE(is_valid || (problem->status && *problem->text));
    for (int index = 0; is_valid && index < list->count; index++) {
        const HostEntry *entry = &list->entries[index];
        REQUIRE(entry->slots > 0 && *entry->name && *entry->name != '-');
        REQUIRE(!strpbrk(entry->name, " \t\r\n'\"\\`$;&|<>()*?#"));
    }
    hosts_clear(list);
}

static void run(Input *input)
{
    HostList list = {};
    Problem problem = {};
    char *counts = take_text(input, '\n'), path[32];
    int file = memfd_create("hosts", 0);
    REQUIRE(write(file, input->next, input->left) == (ssize_t)input->left);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    check(&list, hosts_read_file(&list, path, &problem), &problem);
    close(file);

    char *text = take_text(input, '\0');
    setenv("SLURM_JOB_ID", "1", true);
    setenv("SLURM_JOB_NODELIST", text, true);
    setenv("SLURM_TASKS_PER_NODE", counts, true);
    check(&list, hosts_of_allocation(&list, &problem), &problem);
    free(text);
    free(counts);
}

static const char *const samples[] = {
    "4(x2),1\nn[01-02],m7", "2(x4)\nr[1-2]n[3,7]",
    "\n\xef\xbb\xbfh1:4\r\n# a comment\r\nh2 slots=2 max_slots=8\r\n",
    "\nme@h1 user=you ifhn=eth0\n[fd00::1]:4\n10.0.0.1 : 2\nfd00::2 3\n", NULL};

const Fuzzer fuzzer = {run, .samples = samples, .quick_runs = 300};
