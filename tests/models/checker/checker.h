/* A model checker for the library's own source, under C11's weak memory.
 *
 * A model includes the files to be checked, and runs a few threads through them. The compiler is
 * asked for ThreadSanitizer's hooks, which this checker answers in place of that library. It runs
 * the threads in every order, and lets each atomic load see every store that its ordering allows.
 * A failed CHECK_MODEL, a race on plain memory or a hang is a fault.
 *
 * It does not model a load that sees a later store of a cycle, which RC11 also forbids, nor stores
 * to one place that take effect in another order than they ran.
 */
#pragma once

enum { MODEL_THREADS = 3, UNBOUNDED = 255 };

/* Something that the code needs. The model must fail without it. */
typedef struct {
    enum { NO_NEED, ITS_ACQUIRE, ITS_RELEASE, ITS_ORDER, ITS_STORE, ITS_CALL } what;
    const char *function;
} Need;

typedef struct {
    const char *name;
    void (*prepare)(void);
    void (*threads[MODEL_THREADS])(void);
    void (*conclude)(void); /* or NULL */
    /* How often in one run a thread may be preempted or a load may be stale: quick, and thorough.
     */
    int bounds[2];
    Need needs[8];
} Model;

/* Each file of models defines this, ending with a nameless one. */
extern const Model models[];

#define CHECK_MODEL(condition) ((condition) ? (void)0 : model_fail(#condition))
[[noreturn]] void model_fail(const char *why);

/* From 1 on; it is 0 in `prepare` and `conclude`. */
int model_thread(void);

/* Blocks until an atomic that this thread has loaded since its last wait has another store. */
void model_wait(void);

/* The same, but returns false instead once no thread can go on. */
bool model_wait_or_time_out(void);

/* The search tries each of the answers below `count`. */
int model_choose(int count);

/* While this is on, the calling thread runs alone and sees no stale value. */
void model_run_alone(bool alone);

/* The checker's threads share one real thread, so it swaps a thread-local variable for them. */
void model_keep_for_each_thread(void **variable);

/* The heavy side of an asymmetric fence, whose light side is atomic_signal_fence. */
void model_membarrier(void);

/* False if the ITS_CALL of this name is being left out. */
bool model_keeps(const char *call);

int model_order(int order, const char *function, int line);
