/* The predefined datatypes. Fortran's are those of a compiler with its default kinds. */
#include <float.h>
#include <limits.h>
#include <stddef.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/datatype_recipe.h"
#include "mpi/name.h"

/* The operations that suit each class of type. */
enum {
    OPAQUE = 1 << OPERATOR_REPLACE | 1 << OPERATOR_NONE,
    BITS = OPAQUE | 1 << OPERATOR_BIT_AND | 1 << OPERATOR_BIT_OR | 1 << OPERATOR_BIT_XOR,
    LOGICAL =
        OPAQUE | 1 << OPERATOR_LOGICAL_AND | 1 << OPERATOR_LOGICAL_OR | 1 << OPERATOR_LOGICAL_XOR,
    COMPLEX = OPAQUE | 1 << OPERATOR_SUM | 1 << OPERATOR_PRODUCT,
    REAL = COMPLEX | 1 << OPERATOR_MIN | 1 << OPERATOR_MAX,
    INTEGER = REAL | BITS | LOGICAL,
    PAIR = OPAQUE | 1 << OPERATOR_MIN_LOCATION | 1 << OPERATOR_MAX_LOCATION,
};

#define ELEMENT_CHAR (CHAR_MIN ? ELEMENT_INT8 : ELEMENT_UINT8)

/* Rows hold no pointers, so the loader has nothing to fix up in them. */
typedef struct {
    MPI_Datatype handle;
    char name[28];
    uint16_t operations;
    uint8_t element, external_size;
} Scalar;

#define ROW(name, class, element, external_size)                                                   \
    {name, #name, class, ELEMENT_##element, external_size}

static const Scalar scalars[] = {
    ROW(MPI_BYTE, BITS, UINT8, 1),
    ROW(MPI_PACKED, OPAQUE, UINT8, 1),
    ROW(MPI_CHAR, INTEGER, CHAR, 1), /* beyond the standard, but widely relied on */
    ROW(MPI_SIGNED_CHAR, INTEGER, INT8, 1),
    ROW(MPI_UNSIGNED_CHAR, INTEGER, UINT8, 1),
    ROW(MPI_WCHAR, OPAQUE, UINT32, 2),
    ROW(MPI_SHORT, INTEGER, INT16, 2),
    ROW(MPI_UNSIGNED_SHORT, INTEGER, UINT16, 2),
    ROW(MPI_INT, INTEGER, INT32, 4),
    ROW(MPI_UNSIGNED, INTEGER, UINT32, 4),
    ROW(MPI_LONG, INTEGER, INT64, 4),
    ROW(MPI_UNSIGNED_LONG, INTEGER, UINT64, 4),
    ROW(MPI_LONG_LONG_INT, INTEGER, INT64, 8),
    ROW(MPI_UNSIGNED_LONG_LONG, INTEGER, UINT64, 8),
    ROW(MPI_INT8_T, INTEGER, INT8, 1),
    ROW(MPI_INT16_T, INTEGER, INT16, 2),
    ROW(MPI_INT32_T, INTEGER, INT32, 4),
    ROW(MPI_INT64_T, INTEGER, INT64, 8),
    ROW(MPI_UINT8_T, INTEGER, UINT8, 1),
    ROW(MPI_UINT16_T, INTEGER, UINT16, 2),
    ROW(MPI_UINT32_T, INTEGER, UINT32, 4),
    ROW(MPI_UINT64_T, INTEGER, UINT64, 8),
    ROW(MPI_AINT, INTEGER, INT64, 8),
    ROW(MPI_OFFSET, INTEGER, INT64, 8),
    ROW(MPI_COUNT, INTEGER, INT64, 8),
    ROW(MPI_FLOAT, REAL, FLOAT, 4),
    ROW(MPI_DOUBLE, REAL, DOUBLE, 8),
    ROW(MPI_LONG_DOUBLE, REAL, LONG_DOUBLE, 16),
    ROW(MPI_C_BOOL, LOGICAL, UINT8, 1),
    ROW(MPI_C_COMPLEX, COMPLEX, COMPLEX_FLOAT, 8),
    ROW(MPI_C_DOUBLE_COMPLEX, COMPLEX, COMPLEX_DOUBLE, 16),
    ROW(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, COMPLEX_LONG_DOUBLE, 32),
    ROW(MPI_CXX_BOOL, LOGICAL, UINT8, 1),
    ROW(MPI_CXX_FLOAT_COMPLEX, COMPLEX, COMPLEX_FLOAT, 8),
    ROW(MPI_CXX_DOUBLE_COMPLEX, COMPLEX, COMPLEX_DOUBLE, 16),
    ROW(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX, COMPLEX_LONG_DOUBLE, 32),
    ROW(MPI_CHARACTER, INTEGER, CHAR, 1),
    ROW(MPI_LOGICAL, LOGICAL, INT32, 4),
    ROW(MPI_INTEGER, INTEGER, INT32, 4),
    ROW(MPI_REAL, REAL, FLOAT, 4),
    ROW(MPI_DOUBLE_PRECISION, REAL, DOUBLE, 8),
    ROW(MPI_COMPLEX, COMPLEX, COMPLEX_FLOAT, 8),
    ROW(MPI_DOUBLE_COMPLEX, COMPLEX, COMPLEX_DOUBLE, 16),
#ifdef MPIX_C_FLOAT16
    ROW(MPIX_C_FLOAT16, REAL, FLOAT16, 2),
    ROW(MPIX_BFLOAT16, REAL, BFLOAT16, 2),
#endif
    /* The sized types come last, which is where MPI_Type_match_size starts to look. */
    ROW(MPI_LOGICAL1, LOGICAL, INT8, 1),
    ROW(MPI_LOGICAL2, LOGICAL, INT16, 2),
    ROW(MPI_LOGICAL4, LOGICAL, INT32, 4),
    ROW(MPI_LOGICAL8, LOGICAL, INT64, 8),
    ROW(MPI_LOGICAL16, LOGICAL, INT128, 16),
    ROW(MPI_INTEGER1, INTEGER, INT8, 1),
    ROW(MPI_INTEGER2, INTEGER, INT16, 2),
    ROW(MPI_INTEGER4, INTEGER, INT32, 4),
    ROW(MPI_INTEGER8, INTEGER, INT64, 8),
    ROW(MPI_INTEGER16, INTEGER, INT128, 16),
    ROW(MPI_REAL2, REAL, FLOAT16, 2),
    ROW(MPI_REAL4, REAL, FLOAT, 4),
    ROW(MPI_REAL8, REAL, DOUBLE, 8),
    ROW(MPI_REAL16, REAL, FLOAT128, 16),
    ROW(MPI_COMPLEX4, COMPLEX, COMPLEX_FLOAT16, 4),
    ROW(MPI_COMPLEX8, COMPLEX, COMPLEX_FLOAT, 8),
    ROW(MPI_COMPLEX16, COMPLEX, COMPLEX_DOUBLE, 16),
    ROW(MPI_COMPLEX32, COMPLEX, COMPLEX_FLOAT128, 32),
};

typedef struct {
    MPI_Datatype handle;
    char name[24];
    MPI_Datatype value, index;
} Pair;

#define PAIR_ROW(name, value, index) {name, #name, value, index}

static const Pair pairs[] = {
    PAIR_ROW(MPI_SHORT_INT, MPI_SHORT, MPI_INT),
    PAIR_ROW(MPI_2INT, MPI_INT, MPI_INT),
    PAIR_ROW(MPI_LONG_INT, MPI_LONG, MPI_INT),
    PAIR_ROW(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT),
    PAIR_ROW(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT),
    PAIR_ROW(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT),
    PAIR_ROW(MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER),
    PAIR_ROW(MPI_2REAL, MPI_REAL, MPI_REAL),
    PAIR_ROW(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION),
};

/* ELEMENT_COUNT if no kernel takes such a pair. */
static Element pair_element(const Datatype *value, const Datatype *index)
{
#define JOIN(value, index)                                                                         \
    {                                                                                              \
        ELEMENT_##value, ELEMENT_##index, ELEMENT_##value##_##index                                \
    }
    static const struct {
        uint8_t value, index, pair;
    } joined[] = {
        JOIN(INT16, INT32),  JOIN(INT32, INT32),       JOIN(INT64, INT32), JOIN(FLOAT, INT32),
        JOIN(DOUBLE, INT32), JOIN(LONG_DOUBLE, INT32), JOIN(INT32, INT64), JOIN(INT64, INT64),
        JOIN(FLOAT, INT64),  JOIN(DOUBLE, INT64),      JOIN(FLOAT, FLOAT), JOIN(DOUBLE, DOUBLE),
    };
    for (size_t i = 0; i < COUNT_OF(joined); i++)
        if (joined[i].value == value->element && joined[i].index == index->element)
            return joined[i].pair;
    return ELEMENT_COUNT;
}

static void mark_predefined(Datatype *type)
{
    type->predefined = type->committed = true;
    type->plain = type->size == type->extent;
    type->basic = type->size ? type : NULL;
}

static void predefine(Datatype *type, MPI_Datatype handle, const char *name)
{
    object_predefine(&type->object, KIND_DATATYPE, HANDLE_VALUE(handle));
    name_predefine(&type->object, name);
    mark_predefined(type);
}

static void predefine_scalar(Datatype *type, const Scalar *row)
{
    type->size = type->extent = type->true_extent = element_sizes[row->element];
    type->alignment = row->operations == COMPLEX ? type->size / 2 : type->size;
    type->operations = row->operations;
    type->element = row->element;
    type->element_count = 1;
    type->external_size = row->external_size;
    predefine(type, row->handle, row->name);
}

typedef struct {
    Datatype type;
    Signature signature;
    Field fields[3];
} PairType;

static void describe_pair(PairType *pair, const Datatype *value, const Datatype *index)
{
    Datatype *type = &pair->type;
    type->size = value->size + index->size;
    type->alignment = value->alignment > index->alignment ? value->alignment : index->alignment;
    type->true_extent = ROUND_UP(value->size, index->alignment) + index->size;
    type->extent = ROUND_UP(type->true_extent, type->alignment);
    type->operations = PAIR;
    type->element = pair_element(value, index);
    type->element_count = 2;
    type->external_size = value->external_size + index->external_size;
    type->signature = &pair->signature;
    pair->signature = (Signature){type, 2, pair->fields};
    pair->fields[0].type = value;
    pair->fields[1] = (Field){datatype_amount(value), index};
    pair->fields[2].start = datatype_amount(type);
}

__attribute__((constructor)) static void predefine_all(void)
{
    static Datatype scalar_types[COUNT_OF(scalars)];
    static PairType pair_types[COUNT_OF(pairs)];
    for (size_t i = 0; i < COUNT_OF(scalars); i++)
        predefine_scalar(&scalar_types[i], &scalars[i]);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        describe_pair(&pair_types[i], datatype_named(pairs[i].value),
                      datatype_named(pairs[i].index));
        predefine(&pair_types[i].type, pairs[i].handle, pairs[i].name);
    }
#ifdef MPI_LB
    static Datatype lower = {.explicit_lb = true, .alignment = 1};
    static Datatype upper = {.explicit_ub = true, .alignment = 1};
    predefine(&lower, MPI_LB, "MPI_LB");
    predefine(&upper, MPI_UB, "MPI_UB");
#endif
}

Layout *datatype_named_layout(const Datatype *type)
{
    MPI_Count index_size = type->signature ? type->signature->fields[1].type->size : 0;
    LayoutBuilder builder = {};
    layout_add(&builder, 0, type->size - index_size, NULL);
    layout_add(&builder, type->true_extent - index_size, index_size, NULL);
    Layout *layout = layout_finish(&builder, type->extent);
    if (!layout)
        fatal("out of memory while describing %s", name_of(&type->object));
    return ((Datatype *)type)->layout = layout;
}

/* Such a type is predefined, so it is never freed, and asking again gives the same one. */
static Datatype *unnamed_pair(Datatype *value, Datatype *index)
{
    static struct Unnamed {
        PairType pair;
        Recipe recipe;
        Datatype *types[2];
        struct Unnamed *next;
    } *made;
    for (struct Unnamed *each = made; each; each = each->next)
        if (each->types[0] == value && each->types[1] == index)
            return &each->pair.type;
    struct Unnamed *added = allocate(sizeof *added);
    *added = (struct Unnamed){.recipe = {MPI_COMBINER_VALUE_INDEX, 0, NULL, 2, added->types},
                              .types = {value, index},
                              .next = made};
    made = added;
    Datatype *type = &added->pair.type;
    describe_pair(&added->pair, value, index);
    type->recipe = &added->recipe;
    object_create(&type->object, KIND_DATATYPE, NULL);
    mark_predefined(type);
    return type;
}

int mpi_type_get_value_index(Datatype *value_type, Datatype *index_type, Datatype **pair_type)
{
    *pair_type = NULL;
    for (const Pair *row = pairs; row < pairs + COUNT_OF(pairs); row++)
        if (datatype_named(row->value) == value_type && datatype_named(row->index) == index_type)
            *pair_type = datatype_named(row->handle);
    /* mpi4py 4.1 offers every pair of C's types, but cannot pickle or convert an unnamed one. */
    bool is_index =
        index_type == datatype_named(MPI_COUNT) || index_type == datatype_named(MPI_INTEGER8);
    bool is_ordered = !value_type->recipe && (value_type->operations & REAL) == REAL;
    if (!*pair_type && is_index && is_ordered &&
        pair_element(value_type, index_type) != ELEMENT_COUNT)
        *pair_type = unnamed_pair(value_type, index_type);
    return MPI_SUCCESS;
}

static uint16_t operations_of_class(int typeclass)
{
    switch (typeclass) {
    case MPI_TYPECLASS_INTEGER:
        return INTEGER;
    case MPI_TYPECLASS_REAL:
        return REAL;
    case MPI_TYPECLASS_COMPLEX:
        return COMPLEX;
#ifdef MPIX_TYPECLASS_LOGICAL
    case MPIX_TYPECLASS_LOGICAL:
        return LOGICAL;
#endif
    default:
        return 0;
    }
}

int mpi_type_match_size(int typeclass, int size, Datatype **datatype)
{
    for (size_t i = COUNT_OF(scalars); i--;) {
        const Scalar *row = &scalars[i];
        if (row->operations == operations_of_class(typeclass) &&
            element_sizes[row->element] == size) {
            *datatype = datatype_named(row->handle);
            return MPI_SUCCESS;
        }
    }
    return fail(MPI_ERR_ARG, "no datatype of class %d has %d bytes", typeclass, size);
}

/* Fortran's kinds, narrowest first, with their decimal precision and range. */
static const struct {
    int precision, range;
    MPI_Datatype real, complex;
} real_kinds[] = {
    {6, 37, MPI_REAL4, MPI_COMPLEX8},
    {15, 307, MPI_REAL8, MPI_COMPLEX16},
    {LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
    {33, 4931, MPI_REAL16, MPI_COMPLEX32},
};

static const struct {
    int range;
    MPI_Datatype integer;
} integer_kinds[] = {
    {2, MPI_INTEGER1},  {4, MPI_INTEGER2},   {9, MPI_INTEGER4},
    {18, MPI_INTEGER8}, {38, MPI_INTEGER16},
};

/* Such a type is predefined, so it is never freed, and asking again gives the same one. */
static int fortran_kind(int combiner, MPI_Datatype named, int *selectors, int count,
                        Datatype **newtype)
{
    static Datatype **made;
    static size_t made_count;
    for (size_t i = 0; i < made_count; i++) {
        const Recipe *recipe = made[i]->recipe;
        if (recipe->combiner == combiner &&
            !memcmp(recipe->arguments->values.values, selectors, count * sizeof *selectors)) {
            *newtype = made[i];
            return MPI_SUCCESS;
        }
    }
    Datatype *old = datatype_named(named);
    Argument argument = {AS_INTEGER, count, COUNTS_OF(selectors)};
    TRY(datatype_create(&(Recipe){combiner, 1, &argument, 1, &old}, newtype));
    datatype_commit(*newtype);
    (*newtype)->predefined = true;
    made = reallocate(made, made_count + 1, sizeof *made);
    made[made_count++] = *newtype;
    return MPI_SUCCESS;
}

static int fortran_real_kind(int combiner, int precision, int range, Datatype **newtype)
{
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return fail(MPI_ERR_ARG, "the precision and the range are both MPI_UNDEFINED");
    for (size_t i = 0; i < COUNT_OF(real_kinds); i++)
        if (precision <= real_kinds[i].precision && range <= real_kinds[i].range)
            return fortran_kind(combiner,
                                combiner == MPI_COMBINER_F90_REAL ? real_kinds[i].real
                                                                  : real_kinds[i].complex,
                                (int[]){precision, range}, 2, newtype);
    return fail(MPI_ERR_ARG, "no kind has precision %d and range %d", precision, range);
}

int mpi_type_create_f90_real(int p, int r, Datatype **newtype)
{
    return fortran_real_kind(MPI_COMBINER_F90_REAL, p, r, newtype);
}

int mpi_type_create_f90_complex(int p, int r, Datatype **newtype)
{
    return fortran_real_kind(MPI_COMBINER_F90_COMPLEX, p, r, newtype);
}

int mpi_type_create_f90_integer(int r, Datatype **newtype)
{
    for (size_t i = 0; i < COUNT_OF(integer_kinds); i++)
        if (r <= integer_kinds[i].range)
            return fortran_kind(MPI_COMBINER_F90_INTEGER, integer_kinds[i].integer, &r, 1, newtype);
    return fail(MPI_ERR_ARG, "no kind of integer has range %d", r);
}
