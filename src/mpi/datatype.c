/* The life of a derived datatype, and what a program may ask of one. */
#include <stdckdint.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/attribute.h"
#include "mpi/bodies.h"
#include "mpi/datatype_recipe.h"

enum { FIRST_PAGE = 4096 };

Layout *datatype_layout(const Datatype *type)
{
    return type->layout ? type->layout : datatype_named_layout(type);
}

int datatype_buffer_at(const Datatype *type, int64_t displacement, MPI_Count count, Buffer *out)
{
    if (!type->committed)
        return fail(MPI_ERR_TYPE, "the datatype is not committed; call MPI_Type_commit first");
    if (count < 0)
        return fail(MPI_ERR_COUNT, "the count %lld is negative", (long long)count);
    Layout *layout = type->plain ? NULL : datatype_layout(type);
    int64_t length, low, high;
    if (ckd_mul(&length, count, type->size) || (layout && !layout_span(layout, count, &low, &high)))
        return fail(MPI_ERR_COUNT, "%lld elements of size %lld and extent %lld exceed 63 bits",
                    (long long)count, (long long)type->size, (long long)type->extent);
    uintptr_t base = (uintptr_t)displacement;
    if (!layout || !length)
        *out = buffer_of_bytes((void *)base, length);
    else if (layout_is_dense(layout) || (count == 1 && layout->runs == 1))
        *out = buffer_of_bytes((void *)(base + (uintptr_t)layout->true_lb), length);
    else
        *out = (Buffer){(void *)base, layout, length};
    return MPI_SUCCESS;
}

NOINLINE int datatype_buffer_slowly(const Datatype *type, const void *address, MPI_Count count,
                                    Buffer *out)
{
    TRY(datatype_buffer_at(type, (int64_t)(uintptr_t)address, count, out));
    if (!address && out->length && type->true_lb < FIRST_PAGE)
        return fail(MPI_ERR_BUFFER, "the buffer is NULL, but the count is %lld", (long long)count);
    *out = buffer_locate(*out);
    return MPI_SUCCESS;
}

static size_t argument_bytes(const Argument *argument)
{
    return argument->length * (argument->values.wide ? sizeof(MPI_Count) : sizeof(int));
}

static Recipe *recipe_copy(const Recipe *recipe)
{
    size_t bytes = sizeof *recipe + recipe->argument_count * sizeof(Argument) +
                   recipe->type_count * sizeof(Datatype *);
    for (int i = 0; i < recipe->argument_count; i++)
        bytes += ROUND_UP(argument_bytes(&recipe->arguments[i]), sizeof(MPI_Count));
    Recipe *copy = malloc(bytes);
    if (!copy)
        return NULL;
    *copy = *recipe;
    copy->arguments = (Argument *)(copy + 1);
    copy->types = (Datatype **)(copy->arguments + copy->argument_count);
    char *values = (char *)(copy->types + copy->type_count);
    for (int i = 0; i < copy->argument_count; i++) {
        const Argument *argument = &recipe->arguments[i];
        copy->arguments[i] = *argument;
        copy->arguments[i].values.values = values;
        copy_bytes(values, argument->values.values, argument_bytes(argument));
        values += ROUND_UP(argument_bytes(argument), sizeof(MPI_Count));
    }
    for (MPI_Count i = 0; i < copy->type_count; i++) {
        copy->types[i] = recipe->types[i];
        object_retain(&copy->types[i]->object);
    }
    return copy;
}

static void free_type(Datatype *type)
{
    if (type->layout)
        layout_release(type->layout);
    if (type->signature && type->signature->owner == type)
        free(type->signature);
    for (MPI_Count i = 0; type->recipe && i < type->recipe->type_count; i++)
        object_release(&type->recipe->types[i]->object);
    free(type->recipe);
    free(type);
}

/* Freeing a type may free those it was made of. They queue here, so the stack stays shallow. */
static void destroy(Object *object)
{
    static Datatype *doomed;
    static bool is_draining;
    Datatype *type = (Datatype *)object;
    type->link = doomed;
    doomed = type;
    if (is_draining)
        return;
    is_draining = true;
    while ((type = doomed)) {
        doomed = type->link;
        free_type(type);
    }
    is_draining = false;
}

static int compile(Datatype *type, const Recipe *recipe)
{
    type->recipe = recipe_copy(recipe);
    if (type->recipe && !datatype_compile_shape(type))
        return fail(MPI_ERR_VALUE_TOO_LARGE, "the datatype's size or bounds exceed 63 bits, or its "
                                             "description exceeds the memory that is left");
    if (!type->recipe || !datatype_compile_signature(type))
        return fail(MPI_ERR_NO_MEM, "no memory is left for the datatype's description");
    return MPI_SUCCESS;
}

int datatype_create(const Recipe *recipe, Datatype **result)
{
    Datatype *type = allocate(sizeof *type); /* calloc would bypass the thread's cache */
    *type = (Datatype){};
    int error = compile(type, recipe);
    if (error) {
        free_type(type);
        return error;
    }
    object_create(&type->object, KIND_DATATYPE, destroy);
    *result = type;
    return MPI_SUCCESS;
}

void datatype_hand_out(Datatype *type)
{
    if (type->predefined)
        return;
    type->handles++;
    object_retain(&type->object);
}

void datatype_commit(Datatype *type)
{
    if (type->committed)
        return;
    type->committed = true;
    type->plain = layout_is_dense(type->layout) && !type->true_lb;
}

int mpi_type_commit(Datatype **datatype)
{
    datatype_commit(*datatype);
    return MPI_SUCCESS;
}

int mpi_type_free(Datatype **datatype)
{
    Datatype *type = *datatype;
    if (type->predefined)
        return fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
    if (!type->handles)
        return fail(MPI_ERR_TYPE, "the datatype %#x was already freed", type->object.handle);
    if (type->handles == 1)
        TRY(attributes_delete(&type->object));
    type->handles--;
    *datatype = NULL;
    object_release(&type->object);
    return MPI_SUCCESS;
}

int mpi_type_size(Datatype *datatype, MPI_Count *size)
{
    *size = datatype->size;
    return MPI_SUCCESS;
}

int mpi_type_get_extent(Datatype *datatype, MPI_Count *lb, MPI_Count *extent)
{
    *lb = datatype->lb;
    *extent = datatype->extent;
    return MPI_SUCCESS;
}

int mpi_type_get_true_extent(Datatype *datatype, MPI_Count *true_lb, MPI_Count *true_extent)
{
    *true_lb = datatype->true_lb;
    *true_extent = datatype->true_extent;
    return MPI_SUCCESS;
}

#ifdef MPI_LB
int mpi_type_extent(Datatype *datatype, MPI_Aint *extent)
{
    *extent = datatype->extent;
    return MPI_SUCCESS;
}

int mpi_type_lb(Datatype *datatype, MPI_Aint *displacement)
{
    *displacement = datatype->lb;
    return MPI_SUCCESS;
}

int mpi_type_ub(Datatype *datatype, MPI_Aint *displacement)
{
    *displacement = datatype->lb + datatype->extent;
    return MPI_SUCCESS;
}
#endif

int mpi_get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)(uintptr_t)location;
    return MPI_SUCCESS;
}

MPI_Aint mpi_aint_add(MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

MPI_Aint mpi_aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
