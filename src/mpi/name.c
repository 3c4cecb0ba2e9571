/* Names of communicators, datatypes and windows. */
#include "mpi/name.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"

/* A predefined object starts with a name that is not ours to free, so later ones are owned here. */
static char *new_names[KIND_COUNT][PREDEFINED_SLOTS];

/* Copies `name`, cut to what MPI_MAX_OBJECT_NAME allows. */
int mpi_set_name(Object *object, const char *name)
{
    size_t length = strnlen(name, MPI_MAX_OBJECT_NAME - 1);
    while (length && name[length - 1] == ' ')
        length--;
    char *copy = allocate(length + 1);
    text_give(name, copy, length + 1);

    bool is_added = handle_find_added(object->kind, object->handle) == object;
    int slot = predefined_slot(object->kind, object->handle);
    char **owner = is_added ? &object->name : &new_names[object->kind][slot];
    free(*owner);
    object->name = *owner = copy;
    return MPI_SUCCESS;
}

static int give_name(const Object *object, const char *null_name, char *name, int *length)
{
    *length = text_give(object ? name_of(object) : null_name, name, MPI_MAX_OBJECT_NAME);
    return MPI_SUCCESS;
}

int mpi_comm_get_name(Object *comm, char *name, int *length)
{
    return give_name(comm, "MPI_COMM_NULL", name, length);
}

int mpi_type_get_name(Object *datatype, char *name, int *length)
{
    return give_name(datatype, "MPI_DATATYPE_NULL", name, length);
}

int mpi_win_get_name(Object *win, char *name, int *length)
{
    return give_name(win, "MPI_WIN_NULL", name, length);
}
