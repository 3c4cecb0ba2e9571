/* A file's hints. One that is unknown, or whose value makes no sense, is ignored. */
#include <stdio.h>
#include <stdlib.h>

#include "mpi/bodies.h"
#include "mpi/file.h"
#include "mpi/info.h"
#include "mpi/session.h"

static const char *const choice_names[] = {
    [CHOICE_AUTOMATIC] = "automatic", [CHOICE_ALWAYS] = "enable", [CHOICE_NEVER] = "disable"};

static void read_choice(const Info *info, const char *key, Choice *choice)
{
    const char *value = info_get(info, key);
    for (size_t i = 0; value && i < COUNT_OF(choice_names); i++)
        if (!strcmp(value, choice_names[i]))
            *choice = (Choice)i;
}

static int64_t read_amount(const Info *info, const char *key, int64_t present, int64_t most)
{
    int64_t amount = info_get_number(info, key, 0);
    return amount <= 0 ? present : amount < most ? amount : most;
}

static bool is_buffering(const IoHints *hints)
{
    return hints->gather_reads != CHOICE_NEVER || hints->gather_writes != CHOICE_NEVER;
}

void file_apply_hints(File *file, const Info *info)
{
    IoHints *hints = &file->io.hints;
    bool buffering = info_get_bool(info, "collective_buffering", is_buffering(hints));
    if (buffering != is_buffering(hints))
        hints->gather_reads = hints->gather_writes = buffering ? CHOICE_AUTOMATIC : CHOICE_NEVER;
    read_choice(info, "romio_cb_read", &hints->gather_reads);
    read_choice(info, "romio_cb_write", &hints->gather_writes);
    read_choice(info, "romio_ds_read", &hints->sieve);
    hints->aggregators = (int)read_amount(info, "cb_nodes", hints->aggregators, file->comm->size);
    hints->window = read_amount(info, "cb_buffer_size", hints->window, IO_WINDOW_MAX);
    int64_t stripe = hints->stripe =
        read_amount(info, "striping_unit", hints->stripe, IO_WINDOW_MAX);
    if (stripe)
        hints->window = hints->window > stripe ? hints->window / stripe * stripe : stripe;
    coll_bcast(file->comm->team, buffer_of_bytes(hints, sizeof *hints), 0);
}

unsigned file_permissions(const Info *info)
{
    const char *text = info_get(info, "file_perm");
    char *end;
    unsigned long permissions = text ? strtoul(text, &end, 8) : 0;
    return text && end != text && !*end && permissions <= 07777 ? (unsigned)permissions : 0666;
}

int mpi_file_set_info(File *fh, Info *info)
{
    file_settle(fh);
    file_apply_hints(fh, info);
    return MPI_SUCCESS;
}

void file_skip_set_info(File *fh, int error)
{
    (void)error;
    mpi_file_set_info(fh, NULL);
}

int mpi_file_get_info(File *fh, Info **info_used)
{
    const IoHints *hints = &fh->io.hints;
    Info *info = *info_used = info_create();
    if (strlen(fh->name) < MPI_MAX_INFO_VAL)
        info_set(info, "filename", fh->name);
    info_set(info, MEMORY_KINDS_KEY, session_memory_kinds(fh->comm->session));
    info_set_bool(info, "collective_buffering", is_buffering(hints));
    info_set_number(info, "cb_nodes", hints->aggregators);
    info_set_number(info, "cb_buffer_size", hints->window);
    info_set(info, "romio_cb_read", choice_names[hints->gather_reads]);
    info_set(info, "romio_cb_write", choice_names[hints->gather_writes]);
    info_set(info, "romio_ds_read", choice_names[hints->sieve]);
    if (hints->stripe)
        info_set_number(info, "striping_unit", hints->stripe);
    if (fh->mode & MPI_MODE_CREATE) {
        char octal[16];
        snprintf(octal, sizeof octal, "%04o", fh->permissions);
        info_set(info, "file_perm", octal);
    }
    return MPI_SUCCESS;
}
