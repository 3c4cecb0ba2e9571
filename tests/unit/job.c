/* What a rank reads when it starts: PMI's lines, the placement, and control groups. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "job/cores.h"
#include "job/job.h"
#include "job/mapping.h"
#include "job/wire.h"
#include "support/check.h"

static void fields_are_found_by_their_whole_key(void **state)
{
    (void)state;
    const char *line = "cmd=get  mykey=1 key=a=b empty= big=99999999999 rc=-1";
    char text[4];
    assert_true(wire_text(line, "key", text, sizeof text));
    assert_string_equal(text, "a=b");
    assert_false(wire_text(line, "key", text, 3));
    assert_true(wire_field_is(line, "empty", ""));
    assert_false(wire_field_is(line, "cmd", "ge"));
    assert_null(wire_field(line, "a"));
    assert_int_equal(wire_number(line, "rc", 0), -1);
    assert_int_equal(wire_number(line, "big", 7), 7);
    assert_null(wire_decode_text("value=0g", "value", NULL));
    assert_null(wire_decode_text("value=123", "value", NULL));
}

static void bytes_survive_however_lines_are_cut(void **state)
{
    (void)state;
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    Wire wire = {.socket = sockets[0]};
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        unsigned char sent[2000], received[sizeof sent];
        size_t length = random_below(&seed, sizeof sent);
        for (size_t i = 0; i < length; i++)
            sent[i] = (unsigned char)random_below(&seed, 256);
        char *text = wire_encode(sent, length);
        for (size_t done = 0, piece; done < 2 * length; done += piece) {
            piece = 1 + random_below(&seed, 2 * length - done);
            assert_int_equal(write(sockets[1], text + done, piece), piece);
            assert_null(wire_receive(&wire, false));
            assert_int_equal(errno, EAGAIN);
        }
        assert_int_equal(write(sockets[1], "\n", 1), 1);
        assert_true(wire_decode(wire_receive(&wire, true), received, length));
        assert_memory_equal(sent, received, length);
        free(text);
    }
    close(sockets[1]);
    assert_null(wire_receive(&wire, true));
    wire_close(&wire);
}

static void mappings_repeat_and_bad_ones_are_refused(void **state)
{
    (void)state;
    Mapping mapping;
    assert_true(mapping_parse("(vector,(0,2,2),(2,1,3))", &mapping));
    static const int hosts[] = {0, 0, 1, 1, 2, 2, 2, 0, 0, 1};
    for (int rank = 0; rank < (int)COUNT_OF(hosts); rank++)
        assert_int_equal(mapping_host_of(&mapping, rank), hosts[rank]);
    free(mapping.blocks);
    assert_true(mapping_parse("(vector,3,[(0,2,1),2]x2,(0,1,2),1)", &mapping));
    static const int by_hydra[] = {3, 0, 1, 2, 0, 1, 2, 0, 0, 1, 3};
    for (int rank = 0; rank < (int)COUNT_OF(by_hydra); rank++)
        assert_int_equal(mapping_host_of(&mapping, rank), by_hydra[rank]);
    free(mapping.blocks);
    static const char *const bad[] = {"",
                                      "(vector,[0]x0)",
                                      "(vector,[0,1)",
                                      "(vector,[0]x999999999)",
                                      "(vector)",
                                      "(vector,(0,0,1))",
                                      "(vector,(-1,1,1))",
                                      "(vector,(0,1,1)",
                                      "(vector,(0,1))",
                                      "(vector,(0,1,1))x"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(mapping_parse(bad[i], &mapping));
        free(mapping.blocks);
    }
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && !fclose(file));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void the_tightest_quota_counts(void **state)
{
    (void)state;
    char root[] = "/tmp/dunlin-test-XXXXXX";
    assert_true(mkdtemp(root) && !chdir(root));
    assert_int_equal(mkdir("a", 0700) | mkdir("a/b", 0700) | mkdir("cpu", 0700), 0);
    write_file("unified", "0::/a/b\n");
    write_file("a/b/cpu.max", "max 100000\n");
    assert_int_equal(cores_quota("unified", root), INT_MAX);
    write_file("a/cpu.max", "250000 100000\n");
    write_file("cpu.max", "800000 100000\n");
    assert_int_equal(cores_quota("unified", root), 3);

    write_file("split", "3:cpuset:/a\nnonsense\n2:cpu,cpuacct:/seen/only/by/the/host\n");
    write_file("cpu/cpu.cfs_period_us", "50000\n");
    write_file("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cores_quota("split", root), INT_MAX);
    write_file("cpu/cpu.cfs_quota_us", "100000\n");
    assert_int_equal(cores_quota("split", root), 2);
    assert_int_equal(cores_quota("missing", root), INT_MAX);
    assert_int_equal(nftw(root, remove_entry, 4, FTW_DEPTH), 0);
}

/* The answers are all written ahead, and leave out what a launcher may. */
static void a_plain_pmi_launcher_will_do(void **state)
{
    (void)state;
    int sockets[2];
    char number[16], requests[1024] = "";
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    snprintf(number, sizeof number, "%d", sockets[0]);
    setenv("PMI_FD", number, true);
    setenv("PMI_RANK", "5", true);
    setenv("PMI_SIZE", "7", true);
    unsetenv("DUNLIN_LAUNCHER");
    dprintf(sockets[1], "cmd=response_to_init\ncmd=my_kvsname kvsname=12.0\ncmd=appnum appnum=-1\n"
                        "cmd=get_result value=(vector,(0,2,2)) found=TRUE\ncmd=put_result\n"
                        "cmd=barrier_out\ncmd=get_result rc=0 msg=success value=6869\n");
    const Job *job = job_join();
    assert_true(job->rank == 5 && job->size == 7 && job->hosts == 2 && job->program == 0);
    assert_true(job->local_rank == 3 && job->local_size == 4 && job_host_of(6) == 1);
    char value[2];
    job_publish("name", "ok", 2);
    job_fence();
    job_lookup(3, "name", value, sizeof value);
    assert_memory_equal(value, "hi", 2);
    assert_true(read(sockets[1], requests, sizeof requests - 1) > 0);
    assert_non_null(strstr(requests, "cmd=put kvsname=12.0 key=5-name value=6f6b\ncmd=barrier_in\n"
                                     "cmd=get kvsname=12.0 key=3-name\n"));
    dprintf(sockets[1], "cmd=finalize_ack\n"); /* for the exit */
    job_leave();
}

static void any_placement_reads_as_it_was_written(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        int hosts[40], size = 1 + (int)random_below(&seed, COUNT_OF(hosts)), count;
        int period = 1 + (int)random_below(&seed, size), before[COUNT_OF(hosts)];
        for (int rank = 0; rank < size; rank++)
            hosts[rank] = rank < period ? 3 * (int)random_below(&seed, 4) : hosts[rank - period];
        memcpy(before, hosts, sizeof hosts);
        int *old = mapping_renumber(hosts, size, 10, &count);
        char *text = mapping_format(hosts, size);
        Mapping mapping;
        assert_true(mapping_parse(text, &mapping));
        assert_in_range(mapping.period, 1, period);
        for (int rank = 0; rank < size; rank++) {
            assert_in_range(mapping_host_of(&mapping, rank), 0, count - 1);
            assert_int_equal(old[mapping_host_of(&mapping, rank)], before[rank]);
        }
        free(mapping.blocks);
        free(text);
        free(old);
    }
    char *text = mapping_format((int[]){0, 0, 1, 1, 2, 2, 3, 0, 0}, 9);
    assert_string_equal(text, "(vector,(0,3,2),(3,1,1))");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_placement_reads_as_it_was_written),
        cmocka_unit_test(fields_are_found_by_their_whole_key),
        cmocka_unit_test(bytes_survive_however_lines_are_cut),
        cmocka_unit_test(mappings_repeat_and_bad_ones_are_refused),
        cmocka_unit_test(the_tightest_quota_counts),
        cmocka_unit_test(a_plain_pmi_launcher_will_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
