/* What mpiexec is told. A line of an input that has a tab is a message from another launcher, with
 * its body after the tab. Any other is a rank's request.
 *
 * Nothing here can start or signal a process, or read a file that the input names.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "fuzz/support/fuzz.h"
#include "mpiexec/head.h"
#include "mpiexec/messages.h"
#include "mpiexec/output.h"
#include "mpiexec/tree.h"
#include "mpiexec/world.h"

DOES_NOTHING(kill, 0)
DOES_NOTHING(raise, 0)
DOES_NOTHING(chdir, 0)
DOES_NOTHING(branches_grow, 0)
DOES_NOTHING(program_resolve, true)
DOES_NOTHING(world_start, true)

bool __wrap_hosts_read_file(HostList *list, const char *path, Problem *problem)
{
    return hosts_parse(list, path, "a file", problem);
}

static void run(Input *input)
{
    int ends[2], sink = open("/dev/null", O_WRONLY);
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    tree.name = "head";
    output_prepare((int[]){sink, sink}, false, false);
    head_adopt(ends[0]);
    while (input->left) {
        char *line = take_text(input, '\n'), *body = strchr(line, '\t');
        if (body) {
            *body++ = '\0';
            messages_handle(&(Message){line, body, strlen(body)});
        } else {
            wire_send(&(Wire){.socket = ends[1]}, "%s", line);
            events_handle_next(clock_now());
        }
        while (tree_handle_own())
            continue;
        for (char answer[4096]; recv(ends[1], answer, sizeof answer, MSG_DONTWAIT) > 0;)
            continue;
    }
}

/* The words are "-n 2 -host a:1,b p". */
#define WORDS "words=2d6e0032002d686f737400613a312c62007000 folder=2f environment=413d6200"

static const char *const samples[] = {
    "cmd=init pmi_version=1\ncmd=get_maxes\ncmd=get_my_kvsname\ncmd=get_appnum\n"
    "cmd=put key=k value=v\ncmd=barrier_in\ncmd=get key=k\ncmd=get key=x\ncmd=finalize",
    "cmd=publish_name service=s port=p\ncmd=lookup_name service=s\ncmd=unpublish_name service=s\n"
    "cmd=get_universe_size\ncmd=abort exitcode=3 line=6869",
    "cmd=spawn " WORDS " parent=70\nfrom=1 cmd=ready world=1 status=0 cores=a\t\n"
    "from=2 cmd=ready world=1 cores=b\t\nfrom=1 cmd=arrived world=1\tk v \n"
    "from=1 cmd=request world=1 rank=0\tcmd=get key=k\nfrom=1 cmd=ended world=1\t",
    "cmd=prepare world=3 id=1f origin=0 slots=2 ranks=02000000 hosts=0100000000000000 "
    "mapping=(vector,(0,2,1))\t" WORDS "\ncmd=go world=3 sharers=2\t\ncmd=cancel world=3\t",
    "cmd=reply world=0 rank=0 key=k\tcmd=get_result rc=0 value=v\ncmd=release world=0\t\n"
    "cmd=waiting world=0\t\ncmd=absent world=0\twhy\ncmd=unstarted first=1 end=2\twhy",
    "cmd=signal number=15\t\ncmd=status status=3\twhy\nfrom=1 cmd=failure status=9\twhy\n"
    "cmd=halt\t\ncmd=dismiss\t\ncmd=cancel world=0\t",
    /* A field is missing, too short or out of range. */
    "cmd=reply world=0 rank=0 key=k\tcmd=get_result\ncmd=unstarted first=-5 end=9\t",
    "cmd=prepare hosts=00000000 ranks=02000000\t" WORDS,
    "cmd=prepare hosts=00000000 ranks=02 mapping=(vector,0)\t" WORDS,
    "cmd=prepare hosts=00000000 ranks=02000000 mapping=(vector,(0,0,0))\t" WORDS, NULL};

const Fuzzer fuzzer = {run, .samples = samples, .needs_own_process = true, .quick_runs = 300};
