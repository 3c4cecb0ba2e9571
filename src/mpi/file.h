/* Files, as the parts of that chapter share them.
 *
 * Positions count bytes of the view's stream; only the interface counts etypes. The view, the hints
 * and the atomicity change only after file_settle, so an access under way may rely on them.
 */
#pragma once

#include "io/io.h"
#include "io/lane.h"
#include "mpi/agreement.h"
#include "mpi/datatype.h"
#include "mpi/request.h"

typedef struct Representation Representation;

struct File {
    Object object;
    Comm *comm; /* private */
    IoFile io;
    char *name; /* as given */
    char *path; /* absolute; on rank 0 only */
    int mode;
    unsigned permissions; /* of the file, if opening it created it */

    MPI_Offset displacement;
    Datatype *etype, *filetype; /* retained */
    const Representation *representation;
    View view;         /* its layout is retained */
    uint64_t unit;     /* bytes of an etype in the file; at least 1 */
    uint64_t writable; /* bytes of the view; any beyond would overwrite earlier ones */

    uint64_t position;
    Win *shared_window;     /* holds the shared position on rank 0; NULL in a group of one */
    uint64_t lone_position; /* the shared position in a group of one */

    /* Apart, as a collective access may wait for other ranks and an independent one must not. */
    Lane independent, collective;
    Request *split; /* the split collective that has begun, or NULL */
    bool split_writes;
};

/* file.c */

/* The class for a value of errno, or MPI_SUCCESS for 0. */
int file_error(const char *action, const char *name, int error);

/* Waits for this rank's nonblocking accesses. */
void file_settle(File *file);

int file_check_random_access(const File *file);
int file_size(File *file, int64_t *size);

/* file_hints.c */

/* Collective. Rank 0's hints count. */
void file_apply_hints(File *file, const Info *info);
unsigned file_permissions(const Info *info);

/* file_view.c */

void file_view_reset(File *file);
void file_view_release(File *file);

/* Converts an offset in etypes, which is relative to the position `from`. */
int file_position_of(const File *file, uint64_t from, MPI_Offset offset, uint64_t *position);

/* Where a seek leads from the position `current`. */
int file_seek_target(File *file, uint64_t current, MPI_Offset offset, int whence,
                     uint64_t *position);

/* file_shared.c. All but file_shared_advance are collective. */

int file_shared_create(File *file);
void file_shared_free(File *file);

/* These return the position from before. The first must follow an agreement or a barrier. */
uint64_t file_shared_reset(File *file, uint64_t position);
uint64_t file_shared_advance(File *file, uint64_t length);
uint64_t file_shared_advance_in_order(File *file, uint64_t length);

/* file_representation.c */

extern const Representation native_representation;

int representation_find(const char *name, const Representation **representation);
const char *representation_name(const Representation *representation);

/* The type as it lies in the file. The caller releases its object. */
int representation_of_type(const Representation *representation, Datatype *type, Datatype **result);

/* What a call moves, in memory and in the file. */
typedef struct {
    const Representation *representation;
    bool write;
    void *address;
    Datatype *type;
    Buffer memory;
    uint64_t file_length;
} Payload;

/* A place between two basic elements of a payload. */
typedef struct {
    uint64_t elements, file_bytes;
} Mark;

/* Checks the rest, and fills in `memory` and `file_length`. */
int payload_measure(Payload *payload, MPI_Count count);

/* The functions below are for payloads of which this is true. They return false if a function of
 * the program has failed. */
bool payload_is_converted(const Payload *payload);

/* No element is longer than this in the file. */
enum { CONVERSION_BATCH = 8 << 20 };

/* Moves `mark` on as far as it can go without passing `file_bytes`. */
bool payload_advance(const Payload *payload, Mark *mark, uint64_t file_bytes);

/* Converts the elements between two marks, to or from the file's form in `bytes`. */
bool payload_convert(const Payload *payload, Mark from, Mark to, void *bytes);
