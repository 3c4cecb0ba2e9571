/* Moving bytes between memory and a file that a group of processes has open.
 *
 * A write touches only the bytes that it was given, so writers of disjoint bytes never harm each
 * other, however finely they interleave. Calls need the library's lock, and let go of it while the
 * file system works. An Outcome counts the bytes from the start of the region that were moved.
 */
#pragma once

#include "coll/coll.h"
#include "io/storage.h"
#include "io/view.h"

typedef enum { CHOICE_AUTOMATIC, CHOICE_ALWAYS, CHOICE_NEVER } Choice;

/* The same on all members. */
typedef struct {
    Choice gather_reads, gather_writes; /* whether collective calls go through aggregators */
    Choice sieve;                       /* whether a read may span the gaps between its pieces */
    int aggregators;                    /* from 1 to the number of members */
    int64_t window;                     /* bytes that an aggregator holds at once */
    int64_t stripe;                     /* divides `window`; 0 if it is not known */
} IoHints;

enum { IO_WINDOW_MAX = 256 << 20 };

/* Who shares a file. Their messages have the core tag `context`. */
typedef struct {
    Endpoint *endpoint;
    Team *team;
    PeerMap peers;
    int rank;
    uint64_t context;
} IoGroup;

typedef struct {
    Storage storage;
    IoGroup group;
    IoHints hints;
    int hosts;
    int *candidates; /* the ranks in the order in which they become aggregators */
    bool atomic;
    bool has_other_clients; /* the file is on NFS, and processes on other hosts may use it */
} IoFile;

typedef struct {
    bool write;
    Region region;
    Buffer memory; /* as long as the region */
} Access;

/* Collective, once the storage is open: finds the hosts, and sets the hints to suit them. */
void io_join(IoFile *file, IoGroup group);
void io_leave(IoFile *file);

/* These go around io_access, or several. They keep conflicting accesses out in atomic mode, and
 * keep caches true among the clients of an NFS server. Otherwise they do nothing. */
int io_lock(IoFile *file, bool write, Region region);
int io_unlock(IoFile *file, Region region);

Outcome io_access(IoFile *file, const Access *access);

/* Collective, and not for atomic mode. `*more` says whether this member has a further access to
 * make, and comes back true if it has to call again, for itself or for another. */
Outcome io_access_together(IoFile *file, const Access *access, bool *more);
