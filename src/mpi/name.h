/* Names of communicators, datatypes and windows. */
#pragma once

#include "mpi/handle.h"

/* Names a predefined object. `name` is not copied and never freed. */
static inline void name_predefine(Object *object, const char *name)
{
    object->name = (char *)name;
}

/* Empty if the object has none. */
static inline const char *name_of(const Object *object)
{
    return object->name ? object->name : "";
}
