/* The tables behind handles. Freed indices are reused, so a table is as long as its peak use. */
#include "mpi/handle.h"

#include <assert.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/error.h"

HandleTable handle_tables[KIND_COUNT];

static struct {
    uint32_t *indices;
    uint32_t count, capacity;
} spare[KIND_COUNT];

static const struct {
    const char *noun, *null;
    int error;
} kinds[KIND_COUNT] = {
    [KIND_COMM] = {"communicator", "MPI_COMM_NULL", MPI_ERR_COMM},
    [KIND_DATATYPE] = {"datatype", "MPI_DATATYPE_NULL", MPI_ERR_TYPE},
    [KIND_ERRHANDLER] = {"error handler", "MPI_ERRHANDLER_NULL", MPI_ERR_ERRHANDLER},
    [KIND_FILE] = {"file", "MPI_FILE_NULL", MPI_ERR_FILE},
    [KIND_GROUP] = {"group", "MPI_GROUP_NULL", MPI_ERR_GROUP},
    [KIND_INFO] = {"info object", "MPI_INFO_NULL", MPI_ERR_INFO},
    [KIND_MESSAGE] = {"message", "MPI_MESSAGE_NULL", MPI_ERR_REQUEST},
    [KIND_OP] = {"operation", "MPI_OP_NULL", MPI_ERR_OP},
    [KIND_REQUEST] = {"request", "MPI_REQUEST_NULL", MPI_ERR_REQUEST},
    [KIND_SESSION] = {"session", "MPI_SESSION_NULL", MPI_ERR_SESSION},
    [KIND_WIN] = {"window", "MPI_WIN_NULL", MPI_ERR_WIN},
};

static uint32_t append_index(Kind kind)
{
    HandleTable *table = &handle_tables[kind];
    if (table->count == UINT32_C(1) << HANDLE_INDEX_BITS)
        fatal("more than %u %s handles are alive at once; free those that are done with",
              table->count, kinds[kind].noun);
    if (table->count == spare[kind].capacity) {
        uint32_t capacity = spare[kind].capacity = table->count ? 2 * table->count : 16;
        table->entries = reallocate(table->entries, capacity, sizeof *table->entries);
        spare[kind].indices = reallocate(spare[kind].indices, capacity, sizeof(uint32_t));
    }
    return table->count++;
}

uint32_t handle_add(Kind kind, void *entry)
{
    uint32_t index =
        spare[kind].count ? spare[kind].indices[--spare[kind].count] : append_index(kind);
    handle_tables[kind].entries[index] = entry;
    return handle_base(kind) + index;
}

void handle_remove(Kind kind, uint32_t handle)
{
    uint32_t index = handle - handle_base(kind);
    handle_tables[kind].entries[index] = NULL;
    spare[kind].indices[spare[kind].count++] = index;
}

int handle_refuse(Kind kind, uint32_t handle, bool is_null)
{
    if (is_null)
        return fail(kinds[kind].error, "the %s is %s", kinds[kind].noun, kinds[kind].null);
    return fail(kinds[kind].error, "%#x is not a live %s", handle, kinds[kind].noun);
}

void object_create(Object *object, Kind kind, void (*destroy)(Object *object))
{
    object->handle = handle_add(kind, object);
    object->kind = kind;
    object->references = 1;
    object->destroy = destroy;
}

void object_predefine(Object *object, Kind kind, uint32_t handle)
{
    Object **slot = &handle_tables[kind].predefined[predefined_slot(kind, handle)];
    assert(!*slot || (*slot)->handle == handle);
    object->handle = handle;
    object->kind = kind;
    object->references = UINT64_MAX / 2;
    *slot = object;
}

NOINLINE void object_destroy(Object *object)
{
    handle_remove(object->kind, object->handle);
    free(object->name);
    object->destroy(object);
}
