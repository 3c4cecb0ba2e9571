/* What the files of the datatype chapter share: recipes and signatures. */
#pragma once

#include "mpi/call.h"
#include "mpi/datatype.h"

/* The array of MPI_Type_get_contents in which an argument comes back. */
typedef enum { AS_INTEGER, AS_ADDRESS, AS_LARGE_COUNT, AS_COUNT_OF_KINDS } ArgumentKind;

typedef struct {
    ArgumentKind kind;
    MPI_Count length;
    Counts values;
} Argument;

/* A constructor's arguments, in the order of its prototype. A type's own recipe is one allocation
 * with everything that it points to, and holds a reference to each of its types. */
struct Recipe {
    int combiner;
    int argument_count;
    Argument *arguments;
    MPI_Count type_count;
    Datatype **types;
};

static inline MPI_Count recipe_value(const Recipe *recipe, int argument, MPI_Count index)
{
    return counts_at(recipe->arguments[argument].values, index);
}

/* A stretch of whole elements of `type`. It ends where the next field starts. */
typedef struct {
    Amount start;
    const Datatype *type;
} Field;

/* The sequence of basic elements that a type repeats. A type that only repeats another shares that
 * one's signature, which its recipe keeps alive. */
struct Signature {
    const Datatype *owner;
    MPI_Count field_count;
    Field *fields; /* one more than `field_count`, to end the last */
};

static inline Amount datatype_amount(const Datatype *type)
{
    return (Amount){{[IN_BYTES] = type->size,
                     [IN_ELEMENTS] = type->element_count,
                     [IN_EXTERNAL32] = type->external_size}};
}

static inline void amount_add(Amount *sum, uint64_t count, Amount each)
{
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        sum->in[measure] += count * each.in[measure];
}

/* Makes a type from checked arguments, which it copies. The type has no handle in the user's hands
 * yet, and the caller has its one reference. */
int datatype_create(const Recipe *recipe, Datatype **result);

void datatype_commit(Datatype *type);

/* Works out the layout, bounds and size of a type from its recipe. False on overflow. */
bool datatype_compile_shape(Datatype *type);

/* Then what its bytes mean. False if memory ran out. */
bool datatype_compile_signature(Datatype *type);

/* The layout of a named type, which is made on first use. */
Layout *datatype_named_layout(const Datatype *type);
