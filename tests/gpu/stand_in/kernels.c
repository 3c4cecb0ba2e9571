/* An interpreter for as much of PTX as Dunlin's kernels use. Anything else ends the process.
 *
 * Threads run one after the other. Every register has 64 bits, and an instruction's type says how
 * many of them it reads, and as what.
 */
#include <math.h>
#include <string.h>

#include "coll/small_float.h"
#include "stand_in.h"
#include "support/check.h"

enum { NAMES_MAX = 96, INSTRUCTIONS_MAX = 128, OPERANDS_MAX = 4 };

typedef enum {
    LD,
    ST,
    MOV,
    CVT,
    ADD,
    SUB,
    MUL,
    MAD,
    DIV,
    SHL,
    SHR,
    AND,
    OR,
    XOR,
    BFE,
    SETP,
    SELP,
    BRA,
    RET
} Opcode;
typedef enum { EQ, NE, LT, LE, GT, GE, IS_NAN } Comparison;

static const char opcodes[] =
    " ld st mov cvt add sub mul mad div shl shr and or xor bfe setp selp bra ret ";
static const char comparisons[] = " eq ne lt le gt ge nan ";

typedef struct {
    char kind; /* b, u, s or f */
    int bits;
} Type;

typedef struct {
    Opcode opcode, joins; /* the second is that of a setp's predicates, if it is AND or later */
    Comparison comparison;
    Type type, source; /* they differ in a cvt */
    bool is_wide, is_pair, is_global;
    int guard, operands[OPERANDS_MAX];
    uint64_t offset; /* of an address */
} Instruction;

/* Registers, parameters, labels and constants are all names with a value. Name 0 is always true. */
struct CUfunc_st {
    CudaFunction next;
    unsigned long long context_id;
    char names[NAMES_MAX][16];
    uint64_t values[NAMES_MAX];
    int name_count, parameter_count, length;
    Instruction code[INSTRUCTIONS_MAX];
};

static CudaFunction functions;

/* Reading. */

static int name_of(CudaFunction function, const char *text)
{
    for (int name = 1; name < function->name_count; name++)
        if (!strcmp(function->names[name], text))
            return name;
    CHECK(function->name_count < NAMES_MAX && strlen(text) < sizeof *function->names);
    memcpy(function->names[function->name_count], text, strlen(text));
    function->values[function->name_count] = strtoull(text, NULL, 0);
    return function->name_count++;
}

static int index_in(const char *list, const char *word)
{
    char spaced[16];
    snprintf(spaced, sizeof spaced, " %s ", word);
    const char *found = strstr(list, spaced);
    int index = found ? 0 : -1;
    for (; found && list < found; list++)
        index += *list == ' ';
    return index;
}

static void read_suffix(Instruction *instruction, const char *suffix)
{
    if (strchr("busf", suffix[0]) && suffix[1] >= '1' && suffix[1] <= '8') {
        instruction->source = (Type){suffix[0], atoi(suffix + 1)};
        instruction->type = instruction->type.bits ? instruction->type : instruction->source;
    } else if (index_in(comparisons, suffix) >= 0) {
        instruction->comparison = index_in(comparisons, suffix);
    } else if (index_in(opcodes, suffix) >= 0) {
        instruction->joins = index_in(opcodes, suffix);
    } else {
        CHECK(index_in(" wide v2 global param lo rn ", suffix) >= 0);
        instruction->is_wide |= !strcmp(suffix, "wide");
        instruction->is_pair |= !strcmp(suffix, "v2");
        instruction->is_global |= !strcmp(suffix, "global");
    }
}

static void read_statement(CudaFunction function, char *text)
{
    static const char gaps[] = " \n,[]{}";
    Instruction instruction = {};
    char *rest, *word = strtok_r(text, gaps, &rest);
    for (; word && strchr(word, ':'); word = strtok_r(NULL, gaps, &rest))
        function->values[name_of(function, strsep(&word, ":"))] = (uint64_t)function->length;
    if (!word || !strcmp(word, ".reg"))
        return;
    if (*word == '@') {
        instruction.guard = name_of(function, word + 1);
        CHECK((word = strtok_r(NULL, gaps, &rest)));
    }
    int opcode = index_in(opcodes, strsep(&word, "."));
    CHECK(opcode >= 0 && function->length < INSTRUCTIONS_MAX);
    instruction.opcode = opcode;
    while (word)
        read_suffix(&instruction, strsep(&word, "."));
    for (int count = 0; (word = strtok_r(NULL, gaps, &rest)); count++) {
        CHECK(count < OPERANDS_MAX);
        instruction.operands[count] = name_of(function, strsep(&word, "+"));
        instruction.offset += word ? strtoull(word, NULL, 0) : 0;
    }
    function->code[function->length++] = instruction;
}

CUresult cuModuleLoadData(CudaModule *module, const void *ptx)
{
    LOCKED();
    NEED_CONTEXT();
    CudaFunction function = calloc(1, sizeof *function);
    char *text = strdup(ptx), *body = text, name[16];
    CHECK(function && text && strstr(text, ".entry kernel("));
    function->context_id = current_context()->id;
    function->name_count = (int)(function->values[0] = 1);
    for (char *head = strsep(&body, "{"); (head = strstr(head, ".param .u64 ")); head++)
        if (sscanf(head, ".param .u64 %15[a-z]", name) == 1)
            function->parameter_count = name_of(function, name);
    while (body)
        read_statement(function, strsep(&body, ";"));
    free(text);
    function->next = functions;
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
    return function->parameter_count;
}

/* Running. */

static uint64_t as_integer(Type type, uint64_t bits)
{
    int unused = 64 - type.bits;
    return type.kind == 's' ? (uint64_t)((int64_t)(bits << unused) >> unused)
                            : bits << unused >> unused;
}

typedef union {
    uint64_t bits;
    double value;
} DoubleBits;

/* A double holds sums and products of floats well enough to round them as a float would. */
static double as_real(Type type, uint64_t bits)
{
    return type.bits == 16   ? float16_widen((uint16_t)bits)
           : type.bits == 32 ? (FloatBits){.bits = (uint32_t)bits}.value
                             : (DoubleBits){bits}.value;
}

static uint64_t of_real(Type type, double value)
{
    return type.bits == 16   ? float16_round((float)value)
           : type.bits == 32 ? (FloatBits){(float)value}.bits
                             : (DoubleBits){.value = value}.bits;
}

#define COMPARE(how, a, b)                                                                         \
    ((bool[]){(a) == (b), (a) != (b), (a) < (b), (a) <= (b), (a) > (b), (a) >= (b)}[how])

static bool compare(const Instruction *instruction, uint64_t a, uint64_t b)
{
    Type type = instruction->type;
    Comparison how = instruction->comparison;
    if (type.kind != 'f')
        return type.kind == 's' ? COMPARE(how, (int64_t)a, (int64_t)b) : COMPARE(how, a, b);
    double x = as_real(type, a), y = as_real(type, b);
    return how == IS_NAN ? isunordered(x, y) : COMPARE(how, x, y);
}

static uint64_t combine(Opcode opcode, uint64_t a, uint64_t b)
{
    return opcode == AND ? a & b : opcode == OR ? a | b : opcode == XOR ? a ^ b : a;
}

static uint64_t compute(const Instruction *instruction, uint64_t a, uint64_t b, uint64_t c)
{
    Type type = instruction->type;
    bool is_real = type.kind == 'f';
    switch (instruction->opcode) {
    case CVT:
        return is_real ? of_real(type, as_real(instruction->source, a)) : a;
    case ADD:
        return is_real ? of_real(type, as_real(type, a) + as_real(type, b)) : a + b;
    case MUL:
        return is_real ? of_real(type, as_real(type, a) * as_real(type, b)) : a * b;
    case SUB:
        return a - b;
    case MAD:
        return a * b + c;
    case DIV:
        CHECK(b);
        return a / b;
    case SHL:
        return a << b;
    case SHR:
        return a >> b;
    case BFE:
        return a >> b & ((UINT64_C(1) << c) - 1);
    case SETP:
        return combine(instruction->joins, compare(instruction, a, b), c);
    case SELP:
        return c ? a : b;
    default:
        return combine(instruction->opcode, a, b);
    }
}

static void access_memory(CudaContext context, const Instruction *instruction, uint64_t *values)
{
    size_t count = 1 + instruction->is_pair, width = (size_t)instruction->type.bits / 8;
    bool loads = instruction->opcode == LD;
    uint64_t address = values[instruction->operands[loads ? count : 0]] + instruction->offset;
    const Block *block = block_at(address);
    CHECK(block && block->kind != BLOCK_PINNED && block->context == context);
    CHECK(!(address % (count * width)) && address + count * width <= block->address + block->size);
    char *bytes = block->contents + (address - block->address);
    for (size_t i = 0; i < count; i++, bytes += width) {
        uint64_t *value = &values[instruction->operands[i + !loads]];
        memcpy(loads ? (void *)value : bytes, loads ? (void *)bytes : value, width);
        *value = loads ? as_integer(instruction->type, *value) : *value;
    }
}

static void run_thread(CudaFunction function, CudaContext context)
{
    uint64_t *values = function->values;
    for (const Instruction *next = function->code;;) {
        const Instruction *instruction = next++;
        const int *operands = instruction->operands;
        CHECK(instruction < function->code + function->length);
        if (!values[instruction->guard])
            continue;
        if (instruction->opcode == RET)
            return;
        if (instruction->opcode == BRA) {
            next = function->code + values[operands[0]];
        } else if (instruction->is_global) {
            access_memory(context, instruction, values);
        } else {
            uint64_t result =
                compute(instruction, as_integer(instruction->source, values[operands[1]]),
                        as_integer(instruction->source, values[operands[2]]), values[operands[3]]);
            values[operands[0]] =
                instruction->is_wide ? result : as_integer(instruction->type, result);
        }
    }
}

void kernel_run(CudaFunction function, CudaContext context, Grid grid, const uint64_t *arguments)
{
    uint64_t *values = function->values;
    uint64_t *block = &values[name_of(function, "%ctaid.x")];
    uint64_t *thread = &values[name_of(function, "%tid.x")];
    CHECK(function->context_id == context->id);
    memcpy(values + 1, arguments, (size_t)function->parameter_count * sizeof *values);
    values[name_of(function, "%nctaid.x")] = grid.blocks;
    values[name_of(function, "%ntid.x")] = grid.threads;
    for (*block = 0; *block < grid.blocks; ++*block)
        for (*thread = 0; *thread < grid.threads; ++*thread)
            run_thread(function, context);
}
