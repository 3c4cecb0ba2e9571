/* Attributes, which Fortran sees as integers. C sees a pointer to one that Fortran set, and Fortran
 * sees the address that C set.
 */
#include <stdlib.h>

#include "fortran/adapters.h"

/* A narrow procedure takes the low halves of the same integers. */
typedef void CopyProcedure(int *object, int *keyval, MPI_Aint *state, MPI_Aint *value,
                           MPI_Aint *copy, int *keep, int *ierror);
typedef void DeleteProcedure(int *object, int *keyval, MPI_Aint *value, MPI_Aint *state,
                             int *ierror);

typedef struct {
    CopyProcedure *copy;
    DeleteProcedure *erase;
    MPI_Aint state;
    bool is_narrow;
} Key;

/* What to give C for an attribute that is this integer. */
static void *integer_in(MPI_Aint value)
{
    void **integer = MPIR_Fortran_attribute_integer();
    *integer = (void *)value;
    return integer;
}

static MPI_Aint integer_out(void)
{
    return (MPI_Aint)*MPIR_Fortran_attribute_integer();
}

/* An attribute that is copied unchanged stays a pointer if it was one. */
static int call_copy(int object, int keyval, void *state, void *value, void *copy, int *keep)
{
    Key *key = state;
    MPI_Aint original = integer_out(), given = original, result = 0;
    int flag = false, error = MPI_SUCCESS;
    key->copy(&object, &keyval, &key->state, &given, &result, &flag, &error);
    if (key->is_narrow) {
        original = (int)original;
        result = (int)result;
    }
    *keep = flag != 0;
    *(void **)copy = result == original ? value : integer_in(result);
    return error;
}

static int call_delete(int object, int keyval, void *value, void *state)
{
    (void)value;
    Key *key = state;
    int error = MPI_SUCCESS;
    key->erase(&object, &keyval, &(MPI_Aint){integer_out()}, &key->state, &error);
    return error;
}

static int create_key(LIKE(MPI_Comm_create_keyval), Key model, int *keyval)
{
    Key *key = malloc(sizeof *key);
    if (!key) {
        Caller caller = {"making a key", {KIND_COMM, MPI_COMM_NULL}};
        return MPIR_Fortran_refuse(&caller, MPI_ERR_NO_MEM, "no memory is left");
    }
    *key = model;
    int made = MPI_KEYVAL_INVALID;
    int failure = call(call_copy, call_delete, &made, key);
    if (made == MPI_KEYVAL_INVALID)
        free(key);
    else
        MPIR_Fortran_key_owns_state(made);
    *keyval = made;
    return failure;
}

int adapt_create_keyval(LIKE(MPI_Comm_create_keyval), Procedure *copy, Procedure *erase,
                        int *keyval, const MPI_Aint *state)
{
    return create_key(call, (Key){(CopyProcedure *)copy, (DeleteProcedure *)erase, *state, false},
                      keyval);
}

int adapt_create_narrow_keyval(LIKE(MPI_Keyval_create), Procedure *copy, Procedure *erase,
                               int *keyval, const int *state)
{
    return create_key(call, (Key){(CopyProcedure *)copy, (DeleteProcedure *)erase, *state, true},
                      keyval);
}

/* In MPICH's ABI, Fortran's predefined keys are C's plus one. C's are odd. */
static bool is_predefined(int keyval)
{
    return (keyval >= MPI_TAG_UB && keyval <= MPI_APPNUM + 1) ||
           (keyval >= MPI_WIN_BASE && keyval <= MPI_WIN_MODEL + 1);
}

static int keyval_in(int keyval)
{
    return is_predefined(keyval) ? (keyval - 1) | 1 : keyval;
}

int adapt_set_attr(LIKE(MPI_Comm_set_attr), const int *object, const int *keyval,
                   const MPI_Aint *value)
{
    return call(*object, keyval_in(*keyval), integer_in(*value));
}

int adapt_set_narrow_attr(LIKE(MPI_Attr_put), const int *comm, const int *keyval, const int *value)
{
    return adapt_set_attr(call, comm, keyval, &(MPI_Aint){*value});
}

static MPI_Aint predefined_out(int keyval, const void *value)
{
    if (keyval == MPI_WIN_BASE)
        return (MPI_Aint)value;
    return keyval == MPI_WIN_SIZE ? *(const MPI_Aint *)value : *(const int *)value;
}

int adapt_get_attr(LIKE(MPI_Comm_get_attr), const int *object, const int *keyval, MPI_Aint *value,
                   int *flag)
{
    int key = keyval_in(*keyval), found = false;
    void **place = MPIR_Fortran_attribute_integer();
    int failure = call(*object, key, place, &found);
    *flag = !failure && found;
    if (*flag)
        *value = is_predefined(key) ? predefined_out(key, *place) : (MPI_Aint)*place;
    return failure;
}

int adapt_get_narrow_attr(LIKE(MPI_Attr_get), const int *comm, const int *keyval, int *value,
                          int *flag)
{
    MPI_Aint wide = 0;
    int failure = adapt_get_attr(call, comm, keyval, &wide, flag);
    if (*flag)
        *value = (int)wide;
    return failure;
}
