/* Each kernel is one loop, filled in with the instructions for its element and its operation. Only
 * those that a program uses are ever compiled.
 */
#include "coll/kernel_device.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/fatal.h"

/* An element is loaded into %a and %b, widened to %x and %y, and %z is narrowed into %a. */
typedef struct {
    const char *stored, *worked; /* types of PTX */
    const char *widen, *narrow;
} Format;

#define AS_IT_IS(stored, bits, worked)                                                             \
    {stored, worked, "mov.b" bits " %x, %a; mov.b" bits " %y, %b;", "mov.b" bits " %a, %z;"}

static const Format formats[ELEMENT_COUNT] = {
    [ELEMENT_INT8] = AS_IT_IS("s8", "32", "s32"),
    [ELEMENT_INT16] = AS_IT_IS("s16", "32", "s32"),
    [ELEMENT_INT32] = AS_IT_IS("s32", "32", "s32"),
    [ELEMENT_INT64] = AS_IT_IS("s64", "64", "s64"),
    [ELEMENT_UINT8] = AS_IT_IS("u8", "32", "u32"),
    [ELEMENT_UINT16] = AS_IT_IS("u16", "32", "u32"),
    [ELEMENT_UINT32] = AS_IT_IS("u32", "32", "u32"),
    [ELEMENT_UINT64] = AS_IT_IS("u64", "64", "u64"),
    [ELEMENT_FLOAT] = AS_IT_IS("b32", "32", "f32"),
    [ELEMENT_DOUBLE] = AS_IT_IS("b64", "64", "f64"),
    [ELEMENT_FLOAT16] = {"u16", "f32",
                         "cvt.u16.u32 %half, %a; cvt.f32.f16 %x, %half;\n"
                         "cvt.u16.u32 %half, %b; cvt.f32.f16 %y, %half;",
                         "cvt.rn.f16.f32 %half, %z; cvt.u32.u16 %a, %half;"},
    /* As bfloat16_round does it, since older GPUs have no instruction for it. */
    [ELEMENT_BFLOAT16] = {"u16", "f32", "shl.b32 %x, %a, 16; shl.b32 %y, %b, 16;",
                          "bfe.u32 %a, %z, 16, 1; add.u32 %a, %a, 0x7fff; add.u32 %a, %a, %z;\n"
                          "shr.u32 %a, %a, 16; setp.nan.f32 %so, %z, %z; @%so mov.b32 %a, 0x7fff;"},
};

/* These two set %a. A minimum or a maximum is one of the operands as it was loaded. */

static bool write_real(FILE *text, Operator operation, const Format *format)
{
    if (operation != OPERATOR_SUM && operation != OPERATOR_PRODUCT)
        return false;
    fprintf(text, "%s.rn.%s %%z, %%x, %%y;\n%s\n", operation == OPERATOR_SUM ? "add" : "mul",
            format->worked, format->narrow);
    return true;
}

static bool write_integer(FILE *text, Operator operation, const Format *format)
{
    static const char *const logic[] = {"and", "or", "xor"};
    const char *type = format->worked, *bits = type + 1;
    if (operation == OPERATOR_SUM || operation == OPERATOR_PRODUCT)
        fprintf(text, "%s.%s %%a, %%x, %%y;\n", operation == OPERATOR_SUM ? "add" : "mul.lo", type);
    else if (operation >= OPERATOR_BIT_AND && operation <= OPERATOR_BIT_XOR)
        fprintf(text, "%s.b%s %%a, %%x, %%y;\n", logic[operation - OPERATOR_BIT_AND], bits);
    else if (operation >= OPERATOR_LOGICAL_AND && operation <= OPERATOR_LOGICAL_XOR)
        fprintf(text,
                "setp.ne.%s %%so, %%x, 0; setp.ne.%s.%s %%so, %%y, 0, %%so;\n"
                "selp.b%s %%a, 1, 0, %%so;\n",
                type, logic[operation - OPERATOR_LOGICAL_AND], type, bits);
    else
        return false;
    return true;
}

static bool write_operation(FILE *text, Operator operation, const Format *format)
{
    if (operation != OPERATOR_MIN && operation != OPERATOR_MAX)
        return (format->worked[0] == 'f' ? write_real : write_integer)(text, operation, format);
    fprintf(text, "setp.%s.%s %%so, %%x, %%y; selp.b%s %%a, %%a, %%b, %%so;\n",
            operation == OPERATOR_MIN ? "lt" : "gt", format->worked, format->worked + 1);
    return true;
}

char *kernel_ptx(unsigned variant)
{
    Element element = variant % ELEMENT_COUNT;
    const Format *format = &formats[element];
    char *ptx;
    size_t length;
    if (!format->stored)
        return NULL;
    FILE *text = text_open(&ptx, &length);
    fprintf(text,
            PTX_HEADER
            ".visible .entry kernel(.param .u64 out, .param .u64 left, .param .u64 right,\n"
            "    .param .u64 bytes) {\n"
            ".reg .b64 %%out, %%left, %%right, %%bytes, %%place;\n"
            ".reg .b%s %%a, %%b, %%x, %%y, %%z; .reg .b16 %%half; .reg .pred %%so;\n%s"
            "ld.param.u64 %%out, [out]; ld.param.u64 %%left, [left];\n"
            "ld.param.u64 %%right, [right]; ld.param.u64 %%bytes, [bytes];\n"
            "mul.lo.u64 %%at, %%at, %d; mul.lo.u64 %%step, %%step, %d;\n"
            "NEXT:\n"
            "setp.ge.u64 %%so, %%at, %%bytes; @%%so ret;\n"
            "add.u64 %%place, %%left, %%at; ld.global.%s %%a, [%%place];\n"
            "add.u64 %%place, %%right, %%at; ld.global.%s %%b, [%%place];\n%s\n",
            format->worked + 1, PTX_FIND_THREAD, element_sizes[element], element_sizes[element],
            format->stored, format->stored, format->widen);
    bool exists = write_operation(text, variant / ELEMENT_COUNT, format);
    fprintf(text,
            "add.u64 %%place, %%out, %%at; st.global.%s [%%place], %%a;\n"
            "add.u64 %%at, %%at, %%step; bra NEXT;\n}\n",
            format->stored);
    fclose(text);
    if (exists)
        return ptx;
    free(ptx);
    return NULL;
}

/* A complex sum is that of twice as many real numbers. */
static Element element_worked(const Reducer *reducer)
{
    if (reducer->predefined != OPERATOR_SUM)
        return reducer->element;
    return reducer->element == ELEMENT_COMPLEX_FLOAT16  ? ELEMENT_FLOAT16
           : reducer->element == ELEMENT_COMPLEX_FLOAT  ? ELEMENT_FLOAT
           : reducer->element == ELEMENT_COMPLEX_DOUBLE ? ELEMENT_DOUBLE
                                                        : reducer->element;
}

static Gpu *gpu_of_operand(Buffer buffer, uint64_t alignment)
{
    if (!buffer_is_on_device(buffer) ||
        (buffer.layout == device_bytes && (uintptr_t)buffer.base % alignment))
        return NULL;
    return gpu_allocation(buffer_first_byte(buffer)).gpu;
}

Gpu *reducer_device(const Reducer *reducer, Buffer first, Buffer second)
{
    Element element = element_worked(reducer);
    if (!reducer->kernel || !formats[element].stored)
        return NULL;
    Gpu *gpu = gpu_of_operand(first, element_sizes[element]);
    return !second.length || gpu_of_operand(second, element_sizes[element]) == gpu ? gpu : NULL;
}

void reducer_apply_on_device(const Reducer *reducer, Gpu *gpu, void *out, const void *a,
                             const void *b, uint64_t bytes)
{
    Element element = element_worked(reducer);
    GpuQueue queue = {gpu, LANE_PROMPT};
    gpu_launch(queue, (GpuProgram){kernel_ptx, reducer->predefined * ELEMENT_COUNT + element},
               bytes / element_sizes[element],
               (uint64_t[GPU_ARGUMENTS_MAX]){(uintptr_t)out, (uintptr_t)a, (uintptr_t)b, bytes});
    gpu_finish(queue);
}
