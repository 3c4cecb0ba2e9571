/* What a launcher says to a rank that joins its job, and asks for its peers' addresses. */
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz/support/fuzz.h"
#include "job/job.h"

/* The rank would call the door that the launcher names. */
int __wrap_local_socket_connect(const char *name)
{
    (void)name;
    return -1;
}

static void run(Input *input)
{
    int ends[2];
    char number[16];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    REQUIRE(write(ends[1], input->next, input->left) == (ssize_t)input->left);
    shutdown(ends[1], SHUT_WR);
    snprintf(number, sizeof number, "%d", ends[0]);
    clearenv();
    setenv("PMI_FD", number, true);
    setenv("PMI_RANK", "1", true);
    setenv("PMI_SIZE", "5", true);

    const Job *job = job_join();
    REQUIRE(job->local_rank < job->local_size && job->local_size <= job->size);
    for (int rank = 0; rank < job->size; rank++)
        REQUIRE(job_host_of(rank) >= 0 && job_host_of(rank) < job->hosts);
    uint64_t address = 1;
    job_publish("key", &address, sizeof address);
    job_fence();
    job_lookup(0, "key", &address, sizeof address);
}

#define EXCHANGE "cmd=put_result rc=0\ncmd=barrier_out\ncmd=get_result value=0123456789abcdef\n"

static const char *const samples[] = {
    "cmd=response_to_init rc=0 dunlin=1 kvsname=job door=d appnum=0 mapping=(vector,(0,2,2)) "
    "crowding=0 universe=4 spreads=1 parent=6162\n" EXCHANGE,
    "cmd=response_to_init pmi_version=1\ncmd=my_kvsname kvsname=job\ncmd=appnum appnum=1\n"
    "cmd=get_result rc=0 value=(vector,[(0,2,1),5]x3,(2,1,3))\n" EXCHANGE,
    NULL};

const Fuzzer fuzzer = {run, .samples = samples, .needs_own_process = true, .quick_runs = 200};
