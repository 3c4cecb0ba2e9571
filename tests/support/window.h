/* Windows of ints, of every kind, for tests that must hold on all paths. */
#pragma once

#include <mpi.h>
#include <string.h>

#include "support/check.h"
#include "support/hosts.h"

typedef enum {
    CREATED,
    CREATED_SHAREABLE,
    DYNAMIC,
    DYNAMIC_SHAREABLE,
    ALLOCATED,
    SHARED,
    WINDOW_KINDS
} WindowKind;

enum { MOST_RANKS = 8 };

typedef struct {
    MPI_Win win;
    WindowKind kind;
    int *memory; /* starts as zeros */
    int rank, size;
    MPI_Aint starts[MOST_RANKS];
} TestWindow;

static inline int window_is_dynamic(const TestWindow *window)
{
    return window->kind == DYNAMIC || window->kind == DYNAMIC_SHAREABLE;
}

/* The displacement of a rank's int. */
static inline MPI_Aint at(const TestWindow *window, int rank, MPI_Aint index)
{
    return window_is_dynamic(window) ? window->starts[rank] + index * (MPI_Aint)sizeof(int) : index;
}

static inline TestWindow window_open(WindowKind kind, int ranks_per_host, int count)
{
    TestWindow window = {.kind = kind};
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm_rank(world, &window.rank);
    MPI_Comm_size(world, &window.size);
    CHECK(window.size <= MOST_RANKS);
    MPI_Info info;
    char text[16];
    snprintf(text, sizeof text, "%d", ranks_per_host);
    MPI_Info_create(&info);
    MPI_Info_set(info, "dunlin_ranks_per_host", text);
    MPI_Aint bytes = count * (MPI_Aint)sizeof(int), start;
    if (kind == CREATED || kind == DYNAMIC)
        window.memory = malloc(bytes);
    else if (kind < ALLOCATED)
        MPI_Alloc_mem(bytes, info, &window.memory);
    if (kind == ALLOCATED) {
        MPI_Win_allocate(bytes, sizeof(int), info, world, &window.memory, &window.win);
    } else if (kind == SHARED) {
        MPI_Win_allocate_shared(bytes, sizeof(int), info, world, &window.memory, &window.win);
    } else if (window_is_dynamic(&window)) {
        MPI_Win_create_dynamic(info, world, &window.win);
        MPI_Win_attach(window.win, window.memory, bytes);
    } else {
        MPI_Win_create(window.memory, bytes, sizeof(int), info, world, &window.win);
    }
    MPI_Info_free(&info);
    memset(window.memory, 0, bytes);
    MPI_Get_address(window.memory, &start);
    MPI_Win_sync(window.win);
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, world);
    return window;
}

static inline void window_close(TestWindow *window)
{
    CHECK_EQUAL(MPI_Win_free(&window->win), MPI_SUCCESS);
    if (window->kind == CREATED || window->kind == DYNAMIC)
        free(window->memory);
    else if (window->kind < ALLOCATED)
        MPI_Free_mem(window->memory);
}

/* Runs the test on each kind: as the ranks are placed, as if on a host for each, and as if in
 * pairs. */
static inline void for_each_window(int count, void (*test)(TestWindow *window))
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bool together = world_is_on_one_host();
    int placements = !together ? 1 : size < 3 ? size : 3;
    for (int ranks_per_host = 0; ranks_per_host < placements; ranks_per_host++)
        for (WindowKind kind = 0; kind < (together && !ranks_per_host ? WINDOW_KINDS : SHARED);
             kind++) {
            TestWindow window = window_open(kind, ranks_per_host, count);
            test(&window);
            window_close(&window);
        }
}
