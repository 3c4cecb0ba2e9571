/* Reading a recipe back: for the user, and to make a type again as it lies in a file. */
#include <limits.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/datatype_recipe.h"

typedef struct {
    MPI_Count values[AS_COUNT_OF_KINDS], types;
    int combiner;
} Envelope;

static Envelope envelope_of(const Datatype *type)
{
    const Recipe *recipe = type->recipe;
    if (!recipe)
        return (Envelope){.combiner = MPI_COMBINER_NAMED};
    /* The type that a Fortran kind stands for is not one of its arguments. */
    bool is_kind = type->predefined && recipe->combiner != MPI_COMBINER_VALUE_INDEX;
    Envelope envelope = {.types = is_kind ? 0 : recipe->type_count, .combiner = recipe->combiner};
    for (int i = 0; i < recipe->argument_count; i++)
        envelope.values[recipe->arguments[i].kind] += recipe->arguments[i].length;
    return envelope;
}

static int check_narrow(Envelope envelope)
{
    if (envelope.values[AS_LARGE_COUNT] || envelope.values[AS_INTEGER] > INT_MAX)
        return fail(MPI_ERR_TYPE, "the datatype has large counts; decode it with the _c functions");
    return MPI_SUCCESS;
}

int mpi_type_get_envelope_c(Datatype *datatype, MPI_Count *num_integers, MPI_Count *num_addresses,
                            MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner)
{
    Envelope envelope = envelope_of(datatype);
    *num_integers = envelope.values[AS_INTEGER];
    *num_addresses = envelope.values[AS_ADDRESS];
    *num_large_counts = envelope.values[AS_LARGE_COUNT];
    *num_datatypes = envelope.types;
    *combiner = envelope.combiner;
    return MPI_SUCCESS;
}

int mpi_type_get_envelope(Datatype *datatype, int *num_integers, int *num_addresses,
                          int *num_datatypes, int *combiner)
{
    Envelope envelope = envelope_of(datatype);
    TRY(check_narrow(envelope));
    *num_integers = (int)envelope.values[AS_INTEGER];
    *num_addresses = (int)envelope.values[AS_ADDRESS];
    *num_datatypes = (int)envelope.types;
    *combiner = envelope.combiner;
    return MPI_SUCCESS;
}

static int check_room(const char *what, MPI_Count room, MPI_Count need)
{
    if (room < need)
        return fail(MPI_ERR_ARG, "there is room for %lld %s, but the datatype has %lld",
                    (long long)room, what, (long long)need);
    return MPI_SUCCESS;
}

int mpi_type_get_contents_c(Datatype *datatype, MPI_Count max_integers, MPI_Count max_addresses,
                            MPI_Count max_large_counts, MPI_Count max_datatypes, int *integers,
                            MPI_Aint *addresses, MPI_Count *large_counts, MPI_Datatype *datatypes)
{
    const Recipe *recipe = datatype->recipe;
    if (!recipe)
        return fail(MPI_ERR_TYPE, "a named datatype has no contents");
    Envelope envelope = envelope_of(datatype);
    TRY(check_room("integers", max_integers, envelope.values[AS_INTEGER]));
    TRY(check_room("addresses", max_addresses, envelope.values[AS_ADDRESS]));
    TRY(check_room("large counts", max_large_counts, envelope.values[AS_LARGE_COUNT]));
    TRY(check_room("datatypes", max_datatypes, envelope.types));
    Counts arrays[] = {[AS_INTEGER] = COUNTS_OF(integers),
                       [AS_ADDRESS] = COUNTS_OF(addresses),
                       [AS_LARGE_COUNT] = COUNTS_OF(large_counts)};
    MPI_Count filled[AS_COUNT_OF_KINDS] = {};
    for (int i = 0; i < recipe->argument_count; i++) {
        ArgumentKind kind = recipe->arguments[i].kind;
        for (MPI_Count at = 0; at < recipe->arguments[i].length; at++)
            counts_set(arrays[kind], filled[kind]++, recipe_value(recipe, i, at));
    }
    for (MPI_Count i = 0; i < envelope.types; i++) {
        datatype_hand_out(recipe->types[i]);
        datatypes[i] = datatype_to_handle(recipe->types[i]);
    }
    return MPI_SUCCESS;
}

int mpi_type_get_contents(Datatype *datatype, int max_integers, int max_addresses,
                          int max_datatypes, int *integers, MPI_Aint *addresses,
                          MPI_Datatype *datatypes)
{
    TRY(check_narrow(envelope_of(datatype)));
    return mpi_type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes,
                                   integers, addresses, NULL, datatypes);
}

/* A type, the types that it is made of, and so on: each once, and after all of its own parts. */
typedef struct {
    Datatype *original, *in_file;
    MPI_Count next_part; /* while it is on the stack */
} Ancestor;

typedef struct {
    Ancestor *entries;
    size_t count, capacity;
} Ancestors;

static void ancestors_push(Ancestors *list, Datatype *type)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 8;
        list->entries = reallocate(list->entries, list->capacity, sizeof *list->entries);
    }
    list->entries[list->count++] = (Ancestor){.original = type};
}

static MPI_Count part_count(const Datatype *type)
{
    return type->predefined ? 0 : type->recipe->type_count;
}

static void set_links(const Ancestors *list, bool to_file)
{
    for (size_t i = 0; i < list->count; i++)
        list->entries[i].original->link = to_file ? list->entries[i].in_file : NULL;
}

static Ancestors list_ancestors(Datatype *type)
{
    Ancestors stack = {}, list = {};
    for (ancestors_push(&stack, type); stack.count;) {
        Ancestor *top = &stack.entries[stack.count - 1];
        if (top->next_part < part_count(top->original)) {
            Datatype *part = top->original->recipe->types[top->next_part++];
            if (!part->link)
                ancestors_push(&stack, part);
        } else {
            top->original->link = top->original;
            ancestors_push(&list, top->original);
            stack.count--;
        }
    }
    free(stack.entries);
    set_links(&list, false);
    return list;
}

static int predefined_in_file(Datatype *type, FileExtent *extent_of, void *state, Datatype **result)
{
    MPI_Count extent = type->external_size;
    if (!type->size) /* a marker */
        return datatype_create(&(Recipe){MPI_COMBINER_DUP, 0, NULL, 1, &type}, result);
    if (extent_of)
        TRY(extent_of(type, state, &extent));
    if (extent < 0)
        return fail(MPI_ERR_CONVERSION, "the extent in the file is %lld", (long long)extent);
    Datatype *byte = datatype_named(MPI_BYTE);
    Argument count = {AS_LARGE_COUNT, 1, COUNTS_OF(&extent)};
    return datatype_create(&(Recipe){MPI_COMBINER_CONTIGUOUS, 1, &count, 1, &byte}, result);
}

/* Each of the type's parts links to its own form in the file. */
static int derived_in_file(const Datatype *type, Datatype **result)
{
    Recipe recipe = *type->recipe;
    recipe.types = allocate_zeroed(recipe.type_count + 1, sizeof *recipe.types);
    for (MPI_Count i = 0; i < recipe.type_count; i++)
        recipe.types[i] = type->recipe->types[i]->link;
    int error = datatype_create(&recipe, result);
    free(recipe.types);
    return error;
}

int datatype_in_file(Datatype *type, FileExtent *extent_of, void *state, Datatype **result)
{
    Ancestors list = list_ancestors(type);
    Ancestor *end = list.entries + list.count;
    int error = MPI_SUCCESS;
    /* The user's function may call the library, so it runs while no link is in use. */
    for (Ancestor *each = list.entries; each < end && !error; each++)
        if (each->original->predefined)
            error = predefined_in_file(each->original, extent_of, state, &each->in_file);
    set_links(&list, true);
    for (Ancestor *each = list.entries; each < end && !error; each++)
        if (!each->in_file && !(error = derived_in_file(each->original, &each->in_file)))
            each->original->link = each->in_file;
    if (!error) {
        *result = type->link;
        object_retain(&(*result)->object);
        datatype_commit(*result);
    }
    set_links(&list, false);
    for (Ancestor *each = list.entries; each < end; each++)
        if (each->in_file)
            object_release(&each->in_file->object);
    free(list.entries);
    return error;
}
