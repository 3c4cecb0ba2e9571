/* Fortran's strings have no terminator: blanks pad them, and each one's length is a hidden argument
 * after all the others.
 */
#pragma once

#include "fortran/frame.h"

/* It is a size_t since gfortran 8, whose low half is where the earlier int was. */
typedef int Length;

/* Holds any string that a call of C gives back. */
typedef char TextRoom[MPI_MAX_LIBRARY_VERSION_STRING];

/* These return memory of the frame, or NULL if they had to refuse the call. */

/* Without the blanks at either end. */
char *text_in(Frame *frame, const char *text, Length length);

/* Keeps leading blanks, which count in an object's name and in an error's string. */
char *label_in(Frame *frame, const char *text, Length length);

/* One of those two. */
typedef char *TextReader(Frame *frame, const char *text, Length length);

/* `count` strings that lie `stride` strings apart, and then NULL. */
char **texts_in(Frame *frame, const char *texts, Length length, int count, int stride,
                TextReader *read);

/* The same for a list that ends with a blank string. */
char **arguments_in(Frame *frame, const char *texts, Length length, int stride, TextReader *read);

/* Pads the text or cuts it short, if the call has `given` one. */
void text_out(char *to, Length length, const char *text, bool given);
