/* Usage: verbs.traffic ROUNDS WINDOW LENGTH [TICKS]
 *
 * In each round rank 0 sends a window of messages to rank 1, which answers with one. TICKS shortens
 * the link's patience. On the model, rank 0 prints what the fabric has counted.
 */
#include "verbs/link.h"
#include "verbs/model.h"

static void print_counts(void)
{
    int file;
    const Model *model = model_map(sizeof(Model) + (1 << 20), &file);
    printf("%lu %lu %lu %lu %lu %lu %lu %lu\n", model->datagrams, model->doorbells, model->inlined,
           model->signalled, model->datagram_bytes[0], model->datagram_bytes[1],
           model->rdma_bytes[0], model->rdma_bytes[1]);
}

int main(int argc, char **argv)
{
    CHECK(argc > 3);
    int rounds = atoi(argv[1]), window = atoi(argv[2]);
    uint64_t length = (uint64_t)atoi(argv[3]), answer = 0;
    char *bytes = allocate(window * length);
    Operation *operations = allocate(window * sizeof *operations);
    job_begin();
    /* A rank that is slow to start must not use up the short patience. */
    if (argc > 4 && !getenv("VERBS_MODEL_LOSS"))
        swap(!self, NULL, !self, NULL, 0);
    if (argc > 4)
        verbs_under_test->patience = atoi(argv[4]);
    for (int round = 0; round < rounds; round++) {
        if (!self)
            words_fill(bytes, window * length, round);
        for (int index = 0; index < window; index++) {
            Buffer buffer = buffer_of_bytes(bytes + index * length, length);
            if (self)
                core_receive(endpoint, &operations[index], (Pattern){{0, 0}, EXACT_MASK, 0}, buffer,
                             0);
            else
                core_send(endpoint, &operations[index], 1, (Tag){0, 0}, buffer, 0);
        }
        for (int index = 0; index < window; index++)
            CORE_WAIT_UNTIL(endpoint, operation_has_ended(&operations[index]));
        words_verify(bytes, window * length, round);
        swap(self ? 0 : -1, &answer, self ? -1 : 1, &answer, sizeof answer);
    }
    if (!self && getenv("VERBS_MODEL"))
        print_counts();
    job_end();
    free(operations);
    free(bytes);
    return 0;
}
