/* Signatures: which basic element lies where in a type's stream, and so how many a message held. */
#include <stdckdint.h>
#include <stdlib.h>

#include "abi.h"
#include "mpi/bodies.h"
#include "mpi/datatype_recipe.h"

static void set_amount(Datatype *type, Amount amount)
{
    type->element_count = (MPI_Count)amount.in[IN_ELEMENTS];
    type->external_size = (MPI_Count)amount.in[IN_EXTERNAL32];
}

/* For a type whose stream is only a repetition of that of `old`. */
static void inherit(Datatype *type, const Datatype *old)
{
    type->basic = old->basic;
    type->element = old->element;
    type->operations = old->operations;
    type->signature = old->signature;
}

static bool repeat_the_same(const Datatype *a, const Datatype *b)
{
    return a->basic == b->basic && a->signature == b->signature;
}

/* Counts the fields of a struct, and fills `fields` unless that is NULL. */
static MPI_Count list_fields(const Recipe *recipe, Field *fields, Field *end)
{
    MPI_Count count = 0;
    for (MPI_Count i = 0; i < recipe->type_count; i++) {
        const Datatype *old = recipe->types[i];
        MPI_Count length = recipe_value(recipe, 1, i);
        if (!length || !old->size)
            continue;
        if (!count || !repeat_the_same(old, end->type)) {
            end->type = old;
            if (fields)
                fields[count] = *end;
            count++;
        }
        amount_add(&end->start, length, datatype_amount(old));
    }
    return count;
}

static bool compile_struct(Datatype *type)
{
    Field end = {};
    MPI_Count count = list_fields(type->recipe, NULL, &end);
    set_amount(type, end.start);
    if (count == 1)
        inherit(type, end.type);
    if (count <= 1)
        return true;
    Signature *signature = calloc(1, sizeof *signature + (count + 1) * sizeof(Field));
    if (!signature)
        return false;
    Field *fields = (Field *)(signature + 1);
    *signature = (Signature){type, list_fields(type->recipe, fields, &fields[count]), fields};
    type->signature = signature;
    return true;
}

bool datatype_compile_signature(Datatype *type)
{
    if (!type->size)
        return true;
    if (type->recipe->combiner == MPI_COMBINER_STRUCT)
        return compile_struct(type);
    const Datatype *old = type->recipe->types[0];
    Amount amount = {};
    amount_add(&amount, type->size / old->size, datatype_amount(old));
    set_amount(type, amount);
    inherit(type, old);
    return true;
}

static const Field *field_holding(const Signature *signature, Measure measure, uint64_t amount)
{
    const Field *first = signature->fields;
    for (MPI_Count count = signature->field_count; count > 1; count -= count / 2)
        if (first[count / 2].start.in[measure] <= amount)
            first += count / 2;
    return first;
}

Place datatype_locate(const Datatype *type, Measure measure, uint64_t amount)
{
    Place place = {.run = UINT64_MAX};
    while (type->size) {
        const Signature *signature = type->signature;
        Amount period = signature ? signature->fields[signature->field_count].start
                                  : datatype_amount(type->basic);
        uint64_t periods = amount / period.in[measure];
        amount %= period.in[measure];
        amount_add(&place.before, periods, period);
        if (!signature) {
            place.basic = type->basic;
            place.run -= periods;
            break;
        }
        const Field *field = field_holding(signature, measure, amount);
        amount -= field->start.in[measure];
        amount_add(&place.before, 1, field->start);
        place.run = field[1].start.in[IN_ELEMENTS] - field->start.in[IN_ELEMENTS];
        type = field->type;
    }
    return place;
}

int mpi_get_count(const MPI_Status *status, Datatype *datatype, MPI_Count *count)
{
    MPI_Count bytes = (MPI_Count)status_bytes(status), size = datatype->size;
    if (!size)
        *count = bytes ? MPI_UNDEFINED : 0;
    else
        *count = bytes % size ? MPI_UNDEFINED : bytes / size;
    return MPI_SUCCESS;
}

int mpi_get_elements(const MPI_Status *status, Datatype *datatype, MPI_Count *count)
{
    Amount whole = datatype_locate(datatype, IN_BYTES, status_bytes(status)).before;
    *count = whole.in[IN_BYTES] == status_bytes(status) ? (MPI_Count)whole.in[IN_ELEMENTS]
                                                        : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int mpi_status_set_elements(MPI_Status *status, Datatype *datatype, MPI_Count count)
{
    if (count < 0)
        return fail(MPI_ERR_COUNT, "the count %lld is negative", (long long)count);
    MPI_Count each = datatype->size ? datatype->element_count : 1;
    uint64_t rest = datatype_locate(datatype, IN_ELEMENTS, count % each).before.in[IN_BYTES];
    int64_t bytes;
    if (ckd_mul(&bytes, count / each, datatype->size) || ckd_add(&bytes, bytes, rest))
        return fail(MPI_ERR_COUNT, "%lld elements exceed 63 bits of length", (long long)count);
    status_set_bytes(status, bytes);
    return MPI_SUCCESS;
}
