/* Reduction kernels: an operation applied to two arrays, element by element.
 *
 * Kernels work on packed streams at any alignment, so a value and its index lie side by side with
 * no padding. The widest instructions of the processor are picked at run time, and every choice
 * gives the same bits. The enumerations are the same in every ABI, so they may go on the wire.
 */
#pragma once

#include <stdint.h>

typedef enum {
    OPERATOR_SUM,
    OPERATOR_PRODUCT,
    OPERATOR_MIN,
    OPERATOR_MAX,
    OPERATOR_LOGICAL_AND,
    OPERATOR_LOGICAL_OR,
    OPERATOR_LOGICAL_XOR,
    OPERATOR_BIT_AND,
    OPERATOR_BIT_OR,
    OPERATOR_BIT_XOR,
    OPERATOR_MIN_LOCATION,
    OPERATOR_MAX_LOCATION,
    OPERATOR_REPLACE, /* out = a */
    OPERATOR_NONE,    /* out = b */
    OPERATOR_COUNT
} Operator;

typedef enum {
    ELEMENT_INT8,
    ELEMENT_INT16,
    ELEMENT_INT32,
    ELEMENT_INT64,
    ELEMENT_INT128,
    ELEMENT_UINT8,
    ELEMENT_UINT16,
    ELEMENT_UINT32,
    ELEMENT_UINT64,
    ELEMENT_BFLOAT16,
    ELEMENT_FLOAT16,
    ELEMENT_FLOAT,
    ELEMENT_DOUBLE,
    ELEMENT_LONG_DOUBLE,
    ELEMENT_FLOAT128,
    ELEMENT_COMPLEX_FLOAT16,
    ELEMENT_COMPLEX_FLOAT,
    ELEMENT_COMPLEX_DOUBLE,
    ELEMENT_COMPLEX_LONG_DOUBLE,
    ELEMENT_COMPLEX_FLOAT128,
    /* A value, then an index. */
    ELEMENT_INT16_INT32,
    ELEMENT_INT32_INT32,
    ELEMENT_INT64_INT32,
    ELEMENT_FLOAT_INT32,
    ELEMENT_DOUBLE_INT32,
    ELEMENT_LONG_DOUBLE_INT32,
    ELEMENT_INT32_INT64,
    ELEMENT_INT64_INT64,
    ELEMENT_FLOAT_INT64,
    ELEMENT_DOUBLE_INT64,
    ELEMENT_FLOAT_FLOAT,
    ELEMENT_DOUBLE_DOUBLE,
    ELEMENT_COUNT
} Element;

/* Packed bytes of each element. */
extern const uint8_t element_sizes[ELEMENT_COUNT];

/* out = a op b over `bytes`, a multiple of the element's size. `out` may be `a` or `b`, and
 * otherwise overlaps neither. MPI's "inout = in op inout" is kernel(inout, in, inout, bytes). */
typedef void Kernel(void *out, const void *a, const void *b, uint64_t bytes);

/* NULL if the operation is not defined on the element, or either is out of range. */
Kernel *kernel_find(Operator operation, Element element);

/* For tests: the same for an instruction set so many steps narrower; NULL past the narrowest. */
Kernel *kernel_variant(Operator operation, Element element, unsigned narrower);

/* A kernel, or a function of the user's, as a collective sees it. It may be copied. */
typedef struct Reducer {
    Kernel *kernel; /* NULL if `call` does the work */
    uint64_t unit;  /* streams may be cut at multiples of this many bytes; never 0 */
    bool commutative;
    uint8_t predefined, element; /* the Operator and Element of `kernel`, for kernel_device.h */
    /* Keeps a Kernel's contract, but runs the user's code: only on a thread that is inside a call
     * to the library, never on a helper thread. */
    void (*call)(const struct Reducer *reducer, void *out, const void *a, const void *b,
                 uint64_t bytes);
    void *operation, *type; /* for `call` */
} Reducer;

/* out = a op b, where `a` stands for the lower ranks. */
static inline void reducer_apply(const Reducer *reducer, void *out, const void *a, const void *b,
                                 uint64_t bytes)
{
    if (reducer->kernel)
        reducer->kernel(out, a, b, bytes);
    else
        reducer->call(reducer, out, a, b, bytes);
}
