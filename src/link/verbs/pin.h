/* Registering the program's memory for RDMA, unknown to the program.
 *
 * A registration never reaches beyond the buffer that it was made for. It is kept for reuse only
 * while the kernel would tell of a change to its pages, and while those kept stay within bounds.
 */
#pragma once

#include "link/verbs/port.h"
#include "link/verbs/vigil.h"

typedef enum { PIN_LOCAL, PIN_FOR_READERS, PIN_FOR_WINDOW } Purpose;

typedef struct {
    List link;
    struct ibv_mr *region;
    const Port *port;
    Extent extent;
    Purpose purpose;
    uint64_t allocation; /* its id, in GPU memory; else 0 */
    int users;
    bool is_kept;
} Pin;

typedef struct {
    List all; /* the longest unused first; but for those of windows */
    int count;
    uint64_t bytes, bytes_max;
    uint64_t cursor; /* in the vigil's changes */
    bool may_keep, has_reached_gpu;
    int gpu_refusals;
} Pins;

/* Returns whether memory can be registered without harm from a fork. */
bool pins_open(Pins *pins);
void pins_close(Pins *pins);
void pins_drop_stale(Pins *pins);
void pins_drop_freed_on_gpu(Pins *pins); /* which does not get the memory back until then */

/* After a call has failed: whether it lacked lockable memory, some of which is now free. */
bool pins_make_room(Pins *pins);

/* Covers `length` bytes of a contiguous buffer, a GPU's too, from `offset`, or is NULL: they must
 * then be copied.
 */
Pin *pin_acquire(Pins *pins, const Port *port, Purpose purpose, Buffer buffer, uint64_t offset,
                 uint64_t length);
void pin_release(Pins *pins, Pin *pin);

/* A region that is the caller's to deregister, or NULL. */
struct ibv_mr *pin_window(Pins *pins, const Port *port, Extent extent);
