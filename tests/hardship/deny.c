/* deny CALL[,CALL...] COMMAND...: runs the command under a seccomp filter that refuses the calls.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int deny(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
#define CALL(name)                                                                                 \
    {                                                                                              \
        #name, SYS_##name                                                                          \
    }
    static const struct {
        const char *name;
        unsigned number;
    } calls[] = {CALL(process_vm_readv),  CALL(process_vm_writev), CALL(membarrier),
                 CALL(memfd_create),      CALL(vmsplice),          CALL(splice),
                 CALL(sched_setaffinity), CALL(fallocate)};
    size_t count = sizeof calls / sizeof *calls;
    for (const char *name; argc > 2 && (name = strsep(&argv[1], ","));) {
        size_t index = 0;
        while (index < count && strcmp(calls[index].name, name) != 0)
            index++;
        if (index == count || deny(calls[index].number)) {
            fprintf(stderr, "deny: cannot refuse %s\n", name);
            return 1;
        }
    }
    if (argc > 2)
        execvp(argv[2], &argv[2]);
    perror("deny");
    return 1;
}
