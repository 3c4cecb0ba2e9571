/* It cannot run PTX. It tells Dunlin's kernels apart by their text, and does what they should. */
#include <string.h>

#include "coll/kernel.h"
#include "stand_in.h"
#include "support/check.h"

struct CUfunc_st {
    unsigned long long context_id;
    long variant; /* of a reduction, or -1 */
    CudaFunction next;
};

static CudaFunction functions;

CUresult cuModuleLoadData(CudaModule *module, const void *text)
{
    LOCKED();
    NEED_CONTEXT();
    static const char words[] = "// reduces variant ";
    const char *note = strstr(text, words);
    CudaFunction function = malloc(sizeof *function);
    CHECK(function);
    *function = (struct CUfunc_st){current_context()->id,
                                   note ? strtol(note + strlen(words), NULL, 10) : -1, functions};
    *module = (CudaModule)(functions = function);
    return 0;
}

CUresult cuModuleGetFunction(CudaFunction *function, CudaModule module, const char *name)
{
    *function = (CudaFunction)module;
    return strcmp(name, "kernel") ? CUDA_INVALID_VALUE : 0;
}

int kernel_argument_count(CudaFunction function)
{
    return function->variant < 0 ? 7 : 4;
}

static void *reach(CudaContext context, uint64_t address, uint64_t length, uint64_t alignment)
{
    const Block *block = block_at(address);
    CHECK(block && block->kind != BLOCK_PINNED && block->context == context);
    CHECK(!(address % alignment));
    return contents_at(address, length);
}

/* Follows a chart, as src/layout/chart.h describes it. */
static uint64_t place_of(CudaContext context, uint64_t node, uint64_t place, uint64_t left)
{
    for (uint64_t distance = 1; distance; node += distance) {
        const uint64_t *words = reach(context, node, 3 * sizeof *words, sizeof *words);
        place += left / words[0] * words[1];
        left %= words[0];
        uint64_t low = 1, high = words[2];
        while (low < high) {
            uint64_t middle = (low + high + 1) / 2;
            if (words[3 * middle] <= left)
                low = middle;
            else
                high = middle - 1;
        }
        left -= words[3 * low];
        place += words[3 * low + 1];
        distance = words[3 * low + 2];
    }
    return place + left;
}

static void move_strided(CudaContext context, const uint64_t *arguments)
{
    uint64_t length = arguments[4], width = arguments[5];
    char *packed = reach(context, arguments[3], length, width);
    CHECK(!(length % width));
    for (uint64_t at = 0; at < length; at += width) {
        char *place =
            reach(context, place_of(context, arguments[0], arguments[1], arguments[2] + at), width,
                  width);
        memcpy(arguments[6] ? place : packed + at, arguments[6] ? packed + at : place, width);
    }
}

void kernel_run(CudaFunction function, CudaContext context, const uint64_t *arguments)
{
    CHECK(function->context_id == context->id);
    if (function->variant < 0) {
        move_strided(context, arguments);
        return;
    }
    Element element = (Element)(function->variant % ELEMENT_COUNT);
    uint64_t bytes = arguments[3], size = element_sizes[element];
    kernel_find((Operator)(function->variant / ELEMENT_COUNT), element)(
        reach(context, arguments[0], bytes, size), reach(context, arguments[1], bytes, size),
        reach(context, arguments[2], bytes, size), bytes);
}
