/* Attributes and their keys.
 *
 * An object's attributes are a list, newest first. Callbacks may change that list, so nothing
 * remembers a place in it across one. A key lives until the program and every attribute let go.
 */
#include "mpi/attribute.h"

#include <limits.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "job/job.h"
#include "mpi/bodies.h"

typedef union {
    MPI_Comm_copy_attr_function *comm;
    MPI_Type_copy_attr_function *datatype;
    MPI_Win_copy_attr_function *win;
} CopyCallback;

typedef union {
    MPI_Comm_delete_attr_function *comm;
    MPI_Type_delete_attr_function *datatype;
    MPI_Win_delete_attr_function *win;
} DeleteCallback;

typedef struct {
    int keyval;
    Kind suits;
    bool freed; /* by the program */
    bool owns_state;
    uint64_t references;
    CopyCallback copy;
    DeleteCallback erase;
    void *state;
} Key;

typedef struct {
    void *word;
    bool is_integer; /* then C is given the word's address */
} Value;

struct Attribute {
    Attribute *next;
    int keyval;
    bool deleting; /* its delete callback is running */
    Key *key;      /* retained; NULL if predefined */
    Value value;
};

/* Keyvals start clear of every ABI's predefined ones. No slot before `first_free` is free. */
enum { FIRST_KEYVAL = 1 << 16 };
static Key **keys;
static int key_slots, first_free;

thread_local void *attribute_integer;

static Value value_given(void *given)
{
    return given == &attribute_integer ? (Value){attribute_integer, true} : (Value){given, false};
}

static void *pointer_of(Attribute *attribute)
{
    return attribute->value.is_integer ? &attribute->value.word : attribute->value.word;
}

/* Keys */

static int create_key(Kind suits, CopyCallback copy, DeleteCallback erase, int *keyval, void *state)
{
    while (first_free < key_slots && keys[first_free])
        first_free++;
    if (first_free == key_slots) {
        key_slots = 2 * key_slots + 8;
        keys = reallocate(keys, key_slots, sizeof *keys);
        memset(keys + first_free, 0, (size_t)(key_slots - first_free) * sizeof *keys);
    }
    *keyval = FIRST_KEYVAL + first_free;
    Key *key = keys[first_free] = allocate(sizeof *key);
    *key = (Key){*keyval, suits, false, false, 1, copy, erase, state};
    return MPI_SUCCESS;
}

static void release_key(Key *key)
{
    if (!key || --key->references)
        return;
    int slot = key->keyval - FIRST_KEYVAL;
    keys[slot] = NULL;
    first_free = slot < first_free ? slot : first_free;
    if (key->owns_state)
        free(key->state);
    free(key);
}

void attribute_key_owns_state(int keyval)
{
    keys[keyval - FIRST_KEYVAL]->owns_state = true;
}

static bool is_predefined(Kind kind, int keyval)
{
    switch (keyval) {
    case MPI_APPNUM:
    case MPI_HOST:
    case MPI_IO:
    case MPI_LASTUSEDCODE:
    case MPI_TAG_UB:
    case MPI_UNIVERSE_SIZE:
    case MPI_WTIME_IS_GLOBAL:
        return kind == KIND_COMM;
    case MPI_WIN_BASE:
    case MPI_WIN_CREATE_FLAVOR:
    case MPI_WIN_DISP_UNIT:
    case MPI_WIN_MODEL:
    case MPI_WIN_SIZE:
        return kind == KIND_WIN;
    default:
        return false;
    }
}

static int find_key(Kind kind, int keyval, Key **key)
{
    unsigned slot = (unsigned)keyval - FIRST_KEYVAL;
    *key = slot < (unsigned)key_slots ? keys[slot] : NULL;
    if (is_predefined(kind, keyval))
        return fail(MPI_ERR_KEYVAL, "the key %d is predefined, and can only be read", keyval);
    if (keyval == MPI_KEYVAL_INVALID)
        return fail(MPI_ERR_KEYVAL, "the key is MPI_KEYVAL_INVALID");
    if (!*key)
        return fail(MPI_ERR_KEYVAL, "%d is not a live key", keyval);
    if ((*key)->suits != kind)
        return fail(MPI_ERR_KEYVAL, "the key %d was made for another kind of object", keyval);
    return MPI_SUCCESS;
}

/* Libraries free a key from its delete callback, once for each object, so again does no harm. */
static int free_key(Kind kind, int *keyval)
{
    Key *key;
    TRY(find_key(kind, *keyval, &key));
    *keyval = MPI_KEYVAL_INVALID;
    if (!key->freed) {
        key->freed = true;
        release_key(key);
    }
    return MPI_SUCCESS;
}

/* Callbacks. A window is never duplicated. */

static int call_copy(const Object *object, const Key *key, void *value, void **copy, int *keep)
{
    *copy = value;
    *keep = key->copy.comm == MPI_DUP_FN;
    if (*keep || !key->copy.comm)
        return MPI_SUCCESS;
    if (object->kind == KIND_COMM)
        return key->copy.comm(HANDLE_OF(MPI_Comm, object->handle), key->keyval, key->state, value,
                              copy, keep);
    return key->copy.datatype(HANDLE_OF(MPI_Datatype, object->handle), key->keyval, key->state,
                              value, copy, keep);
}

static int call_delete(const Object *object, Attribute *attribute)
{
    const Key *key = attribute->key;
    void *value = pointer_of(attribute);
    attribute_integer = attribute->value.word;
    if (!key || !key->erase.comm)
        return MPI_SUCCESS;
    if (object->kind == KIND_COMM)
        return key->erase.comm(HANDLE_OF(MPI_Comm, object->handle), key->keyval, value, key->state);
    if (object->kind == KIND_WIN)
        return key->erase.win(HANDLE_OF(MPI_Win, object->handle), key->keyval, value, key->state);
    return key->erase.datatype(HANDLE_OF(MPI_Datatype, object->handle), key->keyval, value,
                               key->state);
}

/* Lists */

static Attribute *find_attribute(const Object *object, int keyval)
{
    Attribute *attribute = object->attributes;
    while (attribute && attribute->keyval != keyval)
        attribute = attribute->next;
    return attribute;
}

static void add_attribute(Object *object, int keyval, Key *key, Value value)
{
    Attribute *attribute = allocate(sizeof *attribute);
    *attribute = (Attribute){object->attributes, keyval, false, key, value};
    object->attributes = attribute;
    if (key)
        key->references++;
}

static void drop_attribute(Object *object, Attribute *attribute)
{
    Attribute **link = &object->attributes;
    while (*link != attribute)
        link = &(*link)->next;
    *link = attribute->next;
    release_key(attribute->key);
    free(attribute);
}

/* The attribute can still be read during its callback, and stays if that fails. */
static int delete_attribute(Object *object, Attribute *attribute)
{
    if (!attribute || attribute->deleting)
        return MPI_SUCCESS;
    attribute->deleting = true;
    int error = call_delete(object, attribute);
    attribute->deleting = false;
    if (!error)
        drop_attribute(object, attribute);
    return error;
}

int attributes_delete(Object *object)
{
    while (object->attributes) {
        if (object->attributes->deleting)
            return fail(MPI_ERR_OTHER, "an object cannot be freed by its own delete callback");
        TRY(delete_attribute(object, object->attributes));
    }
    return MPI_SUCCESS;
}

static int copy_attribute(Object *from, Object *to, Key *key)
{
    Attribute *attribute = find_attribute(from, key->keyval);
    if (!attribute)
        return MPI_SUCCESS;
    Value original = attribute->value;
    void *pointer = pointer_of(attribute), *copy = NULL;
    int keep = false;
    attribute_integer = original.word;
    TRY(call_copy(from, key, pointer, &copy, &keep));
    if (keep)
        add_attribute(to, key->keyval, key, copy == pointer ? original : value_given(copy));
    return MPI_SUCCESS;
}

int attributes_copy(Object *from, Object *to)
{
    /* Listing the keys on a stand-in holds them through the callbacks, and puts the oldest first.
     */
    Object listed = {};
    for (const Attribute *each = from->attributes; each; each = each->next)
        if (each->key)
            add_attribute(&listed, each->keyval, each->key, each->value);

    int error = MPI_SUCCESS;
    while (listed.attributes) {
        if (!error)
            error = copy_attribute(from, to, listed.attributes->key);
        drop_attribute(&listed, listed.attributes);
    }
    while (error && to->attributes) {
        Attribute *newest = to->attributes;
        if (delete_attribute(to, newest))
            drop_attribute(to, newest);
    }
    return error;
}

void attribute_predefine(Object *object, int keyval, void *value)
{
    add_attribute(object, keyval, NULL, (Value){value, false});
}

/* The standard promises these on MPI_COMM_WORLD; libraries ask whichever they were given. */
static const int *job_attribute(int keyval)
{
    static const int tag_limit = INT_MAX, host = MPI_PROC_NULL, io = MPI_ANY_SOURCE, no = false;
    switch (keyval) {
    case MPI_APPNUM:
        return &job_join()->program;
    case MPI_HOST:
        return &host;
    case MPI_IO:
        return &io;
    case MPI_LASTUSEDCODE:
        return &error_last_used;
    case MPI_TAG_UB:
        return &tag_limit;
    case MPI_WTIME_IS_GLOBAL:
        return &no;
    case MPI_UNIVERSE_SIZE:
        return job_join()->universe > job_join()->size ? &job_join()->universe : NULL;
    default:
        return NULL;
    }
}

/* Bodies */

int mpi_get_attr(Object *object, int keyval, void *attribute_val, int *flag)
{
    Attribute *attribute = find_attribute(object, keyval);
    const void *value = NULL;
    if (attribute)
        value = attribute_val == &attribute_integer ? attribute->value.word : pointer_of(attribute);
    Key *key;
    if (!attribute && is_predefined(object->kind, keyval))
        value = job_attribute(keyval);
    else if (!attribute)
        TRY(find_key(object->kind, keyval, &key));
    *flag = attribute || value;
    if (*flag)
        memcpy(attribute_val, &value, sizeof value);
    return MPI_SUCCESS;
}

int mpi_set_attr(Object *object, int keyval, void *attribute_val)
{
    Key *key;
    TRY(find_key(object->kind, keyval, &key));
    Value value = value_given(attribute_val);
    key->references++;
    int error = delete_attribute(object, find_attribute(object, keyval));
    if (!error)
        add_attribute(object, keyval, key, value);
    release_key(key);
    return error;
}

int mpi_delete_attr(Object *object, int keyval)
{
    Key *key;
    TRY(find_key(object->kind, keyval, &key));
    return delete_attribute(object, find_attribute(object, keyval));
}

int mpi_comm_create_keyval(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *erase,
                           int *keyval, void *state)
{
    return create_key(KIND_COMM, (CopyCallback){.comm = copy}, (DeleteCallback){.comm = erase},
                      keyval, state);
}

int mpi_type_create_keyval(MPI_Type_copy_attr_function *copy, MPI_Type_delete_attr_function *erase,
                           int *keyval, void *state)
{
    return create_key(KIND_DATATYPE, (CopyCallback){.datatype = copy},
                      (DeleteCallback){.datatype = erase}, keyval, state);
}

int mpi_win_create_keyval(MPI_Win_copy_attr_function *copy, MPI_Win_delete_attr_function *erase,
                          int *keyval, void *state)
{
    return create_key(KIND_WIN, (CopyCallback){.win = copy}, (DeleteCallback){.win = erase}, keyval,
                      state);
}

int mpi_comm_free_keyval(int *keyval)
{
    return free_key(KIND_COMM, keyval);
}

int mpi_type_free_keyval(int *keyval)
{
    return free_key(KIND_DATATYPE, keyval);
}

int mpi_win_free_keyval(int *keyval)
{
    return free_key(KIND_WIN, keyval);
}
