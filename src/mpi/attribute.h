/* Attributes of communicators, datatypes and windows. Callbacks may call the library. */
#pragma once

#include "mpi/handle.h"

/* Runs the copy callbacks for a dup. After an error `to` is left with no attributes. */
int attributes_copy(Object *from, Object *to);

/* Runs the delete callbacks, newest first, when the program frees the object or MPI ends. It stops
 * at one that fails, whose attribute stays; the object should then stay too. */
int attributes_delete(Object *object);

/* Gives an object a predefined attribute, such as MPI_WIN_SIZE. `value` is what a C program gets.
 * attributes_delete drops it last. Communicators have theirs without this. */
void attribute_predefine(Object *object, int keyval, void *value);

/* Fortran's attributes are integers, and travel in this word. Its address, as the value that is set
 * or that a copy callback gives, makes the attribute the integer here. As the place for a value to
 * be got, it asks for the attribute as an integer; each callback also starts with that here. */
extern thread_local void *attribute_integer;

/* Has a live key's extra state passed to free() when the key dies. */
void attribute_key_owns_state(int keyval);
