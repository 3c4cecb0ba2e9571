/* A lane's state is guarded by the library's lock, and its thread is detached: once it has cleared
 * `busy` it touches the lane no more.
 */
#include "io/lane.h"

#include "base/lock.h"
#include "base/thread.h"

void lane_init(Lane *lane, Endpoint *endpoint)
{
    *lane = (Lane){.endpoint = endpoint};
    list_init(&lane->chores);
}

static void *work(void *argument)
{
    Lane *lane = argument;
    lock_enter();
    while (!list_is_empty(&lane->chores)) {
        Chore *chore = CONTAINER_OF(lane->chores.next, Chore, link);
        list_remove(&chore->link);
        chore->run(chore);
    }
    lane->busy = false;
    core_wake(lane->endpoint, core_self(lane->endpoint));
    lock_leave();
    return NULL;
}

void lane_add(Lane *lane, Chore *chore)
{
    list_append(&lane->chores, &chore->link);
    if (lane->busy)
        return;
    lane->busy = true;
    pthread_t thread = thread_start(work, lane);
    pthread_setname_np(thread, "dunlin-file"); /* see base/bystanders.c */
    pthread_detach(thread);
}

void lane_drain(Lane *lane)
{
    CORE_WAIT_UNTIL(lane->endpoint, !lane->busy);
}
