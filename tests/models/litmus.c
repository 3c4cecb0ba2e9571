/* The checker itself, on the textbook cases: each is safe, and is not with any less ordering. */
#include "models/checker/world.h"

static atomic_int flags[2];
static int data, seen[2];

static void prepare(void)
{
    for (int index = 0; index < 2; index++) {
        atomic_init(&flags[index], 0);
        data = seen[index] = 0;
    }
}

static void publish(void)
{
    data = 1;
    atomic_store_explicit(&flags[0], 1, memory_order_release);
}

static void subscribe(void)
{
    WAIT_UNTIL(atomic_load_explicit(&flags[0], memory_order_acquire));
    CHECK_MODEL(data == 1);
}

static void publish_by_fence(void)
{
    atomic_store_explicit(&flags[1], 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&flags[0], 1, memory_order_relaxed);
}

static void subscribe_by_fence(void)
{
    int flag = atomic_load_explicit(&flags[0], memory_order_relaxed);
    atomic_thread_fence(memory_order_acquire);
    CHECK_MODEL(atomic_load_explicit(&flags[1], memory_order_relaxed) >= flag);
}

static void raise_then_look(void)
{
    int own = model_thread() - 1;
    atomic_store_explicit(&flags[own], 1, memory_order_seq_cst);
    seen[own] = atomic_load_explicit(&flags[!own], memory_order_seq_cst);
}

static void raise_fence_look(void)
{
    int own = model_thread() - 1;
    atomic_store_explicit(&flags[own], 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
    seen[own] = atomic_load_explicit(&flags[!own], memory_order_relaxed);
}

static void one_saw_the_other(void)
{
    CHECK_MODEL(seen[0] || seen[1]);
}

const Model models[] = {
    {"message passing",
     prepare,
     {publish, subscribe},
     NULL,
     {UNBOUNDED, UNBOUNDED},
     {{ITS_RELEASE, "publish"}, {ITS_ACQUIRE, "subscribe"}, {ITS_STORE, "publish"}}},
    {"message passing by fences",
     prepare,
     {publish_by_fence, subscribe_by_fence},
     NULL,
     {UNBOUNDED, UNBOUNDED},
     {{ITS_ORDER, "publish_by_fence"}, {ITS_ORDER, "subscribe_by_fence"}}},
    {"store buffering",
     prepare,
     {raise_then_look, raise_then_look},
     one_saw_the_other,
     {UNBOUNDED, UNBOUNDED},
     {{ITS_ACQUIRE, "raise_then_look"}, {ITS_RELEASE, "raise_then_look"}}},
    {"store buffering with fences",
     prepare,
     {raise_fence_look, raise_fence_look},
     one_saw_the_other,
     {UNBOUNDED, UNBOUNDED},
     {{ITS_ORDER, "raise_fence_look"}}},
    {},
};
