/* Handles, and the header that every MPI object but a request or a message starts with.
 *
 * In every ABI a handle's value fits 32 bits. A predefined one is the ABI's constant; any other
 * holds its kind and an index into that kind's table, so a wrong or stale handle is an error and
 * never a wild pointer.
 */
#pragma once

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

typedef struct Attribute Attribute;
typedef struct Comm Comm;
typedef struct Datatype Datatype;
typedef struct Errhandler Errhandler;
typedef struct File File;
typedef struct Group Group;
typedef struct Info Info;
typedef struct Matched Matched;
typedef struct Op Op;
typedef struct Request Request;
typedef struct Session Session;
typedef struct Win Win;

typedef enum {
    KIND_COMM,
    KIND_DATATYPE,
    KIND_ERRHANDLER,
    KIND_FILE,
    KIND_GROUP,
    KIND_INFO,
    KIND_MESSAGE,
    KIND_OP,
    KIND_REQUEST,
    KIND_SESSION,
    KIND_WIN,
    KIND_COUNT
} Kind;

typedef struct Object {
    uint32_t handle;
    Kind kind;
    uint64_t references;
    void (*destroy)(struct Object *object); /* NULL for a predefined object */
    Errhandler *errhandler;                 /* these three only where the standard has them */
    Attribute *attributes;
    char *name;
} Object;

#define HANDLE_VALUE(handle) ((uint32_t)(uintptr_t)(handle))
#define HANDLE_OF(Type, value) ((Type)(uintptr_t)(value))

enum { HANDLE_INDEX_BITS = 26, PREDEFINED_SLOTS = 256 };

typedef struct {
    void **entries; /* NULL where an index is free */
    uint32_t count;
    Object *predefined[PREDEFINED_SLOTS];
} HandleTable;

extern HandleTable handle_tables[KIND_COUNT];

/* No range holds a constant of either ABI. A file's handle is positive as an INTEGER, as in other
 * MPIs: Fortran programs such as CP2K keep it where a negative unit number means none. */
static inline uint32_t handle_base(Kind kind)
{
    return kind == KIND_FILE ? UINT32_C(0x7c000000)
                             : UINT32_C(3) << 30 | (uint32_t)kind << HANDLE_INDEX_BITS;
}

/* The low byte tells a kind's constants apart, but for MPICH's pair types, whose top byte differs.
 */
static inline uint8_t predefined_slot(Kind kind, uint32_t handle)
{
    return (uint8_t)(kind == KIND_DATATYPE ? handle ^ handle >> 24 : handle);
}

uint32_t handle_add(Kind kind, void *entry);
void handle_remove(Kind kind, uint32_t handle);

static inline void *handle_find_added(Kind kind, uint32_t handle)
{
    uint32_t index = handle - handle_base(kind);
    return index < handle_tables[kind].count ? handle_tables[kind].entries[index] : NULL;
}

static inline Object *object_find(Kind kind, uint32_t handle)
{
    if (kind == KIND_WIN || kind == KIND_FILE)
        return handle_find_added(kind, handle); /* none is predefined */
    Object *object = handle_tables[kind].predefined[predefined_slot(kind, handle)];
    return LIKELY(object && object->handle == handle) ? object : handle_find_added(kind, handle);
}

/* Gives a zeroed object a handle and one reference. `destroy` frees what the header does not own;
 * the handle and the name are dropped before it is called. */
void object_create(Object *object, Kind kind, void (*destroy)(Object *object));
void object_predefine(Object *object, Kind kind, uint32_t handle);
void object_destroy(Object *object);

static inline void object_retain(Object *object)
{
    object->references++;
}

static inline void object_release(Object *object)
{
    if (UNLIKELY(!--object->references))
        object_destroy(object);
}

/* Returns the error class for a bad handle of this kind, through `fail`. */
COLD int handle_refuse(Kind kind, uint32_t handle, bool is_null);

/* Defines int comm_from_handle(MPI_Comm, Comm **) and MPI_Comm comm_to_handle(const Comm *). */
#define DEFINE_HANDLE(name, Type, Handle, kind, null)                                              \
    static inline int name##_from_handle(Handle handle, Type **object)                             \
    {                                                                                              \
        *object = (Type *)object_find(kind, HANDLE_VALUE(handle));                                 \
        if (LIKELY(*object))                                                                       \
            return MPI_SUCCESS;                                                                    \
        int error = handle_refuse(kind, HANDLE_VALUE(handle), handle == (null));                   \
        if (!error)                                                                                \
            unreachable();                                                                         \
        return error;                                                                              \
    }                                                                                              \
    static inline Handle name##_to_handle(const Type *object)                                      \
    {                                                                                              \
        return object ? HANDLE_OF(Handle, ((const Object *)object)->handle) : (null);              \
    }

DEFINE_HANDLE(comm, Comm, MPI_Comm, KIND_COMM, MPI_COMM_NULL)
DEFINE_HANDLE(datatype, Datatype, MPI_Datatype, KIND_DATATYPE, MPI_DATATYPE_NULL)
DEFINE_HANDLE(errhandler, Errhandler, MPI_Errhandler, KIND_ERRHANDLER, MPI_ERRHANDLER_NULL)
DEFINE_HANDLE(file, File, MPI_File, KIND_FILE, MPI_FILE_NULL)
DEFINE_HANDLE(group, Group, MPI_Group, KIND_GROUP, MPI_GROUP_NULL)
DEFINE_HANDLE(info, Info, MPI_Info, KIND_INFO, MPI_INFO_NULL)
DEFINE_HANDLE(op, Op, MPI_Op, KIND_OP, MPI_OP_NULL)
DEFINE_HANDLE(session, Session, MPI_Session, KIND_SESSION, MPI_SESSION_NULL)
DEFINE_HANDLE(win, Win, MPI_Win, KIND_WIN, MPI_WIN_NULL)
