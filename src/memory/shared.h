/* Memory that other processes of the same user on this host can map. It has no name in any file
 * system, takes up room only where it is touched, and vanishes with the last process to map it.
 */
#pragma once

#include <stdint.h>

/* Plain data that lets another process map a region, for as long as its creator keeps it. */
typedef struct {
    int32_t process, file;
    uint64_t offset, length;
} SharedName;

/* Returns zeroed, page-aligned memory, or NULL with errno set. */
void *shared_create(uint64_t length, SharedName *name);

/* Gives the pages back. Mappings that others still hold stay valid, but read as zeros. */
void shared_destroy(void *memory, const SharedName *name);

/* A region that is never destroyed, so that whoever pins its pages may keep them pinned. */
void *shared_create_for_good(uint64_t length, SharedName *name);
bool shared_is_for_good(const void *bytes, uint64_t length);

/* A region with no owner, or NULL with errno set. The creator withdraws its name once the others
 * have attached. All then just detach, and the pages go with the last to do so or to exit. /proc
 * shows `label`. */
void *shared_create_apart(const char *label, uint64_t length, SharedName *name);
void shared_withdraw(const SharedName *name);

/* Returns NULL with errno set if the creator is gone or out of reach. */
void *shared_attach(const SharedName *name);
void shared_detach(void *memory, const SharedName *name);
