/* Names of communicators, datatypes and windows. */
#pragma once

#include "mpi/handle.h"

/* Names a predefined object. `name` is not copied and never freed. */
static inline void name_predefine(Object *object, const char *name)
{
    object->name = (char *)name;
}

/* Copies `name`, cut to what MPI_MAX_OBJECT_NAME allows. */
void name_set(Object *object, const char *name);

/* Empty if the object has none. */
static inline const char *name_of(const Object *object)
{
    return object->name ? object->name : "";
}
