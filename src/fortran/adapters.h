/* The procedures that differ from their C functions by more than one argument at a time. Each
 * takes that function, under its MPI_ or its PMPI_ name, and then Fortran's arguments.
 *
 * A "narrow" one is of MPI-1, where attributes and addresses are default INTEGERs.
 */
#pragma once

#include "fortran/text.h"

typedef void Procedure(void);

#define LIKE(function) typeof(function) *call

/* attribute.c; the functions of communicators, datatypes and windows have the same types. */

int adapt_create_keyval(LIKE(MPI_Comm_create_keyval), Procedure *copy, Procedure *erase,
                        int *keyval, const MPI_Aint *state);
int adapt_create_narrow_keyval(LIKE(MPI_Keyval_create), Procedure *copy, Procedure *erase,
                               int *keyval, const int *state);
int adapt_set_attr(LIKE(MPI_Comm_set_attr), const int *object, const int *keyval,
                   const MPI_Aint *value);
int adapt_set_narrow_attr(LIKE(MPI_Attr_put), const int *comm, const int *keyval, const int *value);
int adapt_get_attr(LIKE(MPI_Comm_get_attr), const int *object, const int *keyval, MPI_Aint *value,
                   int *flag);
int adapt_get_narrow_attr(LIKE(MPI_Attr_get), const int *comm, const int *keyval, int *value,
                          int *flag);

/* callback.c */

int adapt_grequest_start(LIKE(MPI_Grequest_start), Procedure *query, Procedure *release,
                         Procedure *cancel, MPI_Aint *state, int *request);
int adapt_register_datarep(LIKE(MPI_Register_datarep), const char *name, Procedure *read,
                           Procedure *write, Procedure *extent, const MPI_Aint *state,
                           Length length);
int adapt_register_datarep_c(LIKE(MPI_Register_datarep_c), const char *name, Procedure *read,
                             Procedure *write, Procedure *extent, const MPI_Aint *state,
                             Length length);

/* adapters.c */

int adapt_info_get(LIKE(MPI_Info_get), const int *info, const char *key, const int *valuelen,
                   char *value, int *flag, Length key_length, Length value_length);
int adapt_info_get_string(LIKE(MPI_Info_get_string), const int *info, const char *key, int *buflen,
                          char *value, int *flag, Length key_length, Length value_length);
int adapt_session_get_nth_pset(LIKE(MPI_Session_get_nth_pset), const int *session, const int *info,
                               const int *n, int *pset_len, char *name, Length length);
int adapt_comm_spawn(LIKE(MPI_Comm_spawn), const char *command, const char *argv,
                     const int *maxprocs, const int *info, const int *root, const int *comm,
                     int *intercomm, int *errcodes, Length command_length, Length argv_length,
                     TextReader *read_argument);
int adapt_comm_spawn_multiple(LIKE(MPI_Comm_spawn_multiple), const int *count, const char *commands,
                              const char *argvs, const int *maxprocs, const int *infos,
                              const int *root, const int *comm, int *intercomm, int *errcodes,
                              Length command_length, Length argv_length, TextReader *read_argument);

/* MPI-1's displacements, as addresses in memory of the frame. */
MPI_Aint *displacements_in(Frame *frame, const int *displacements, int count);
