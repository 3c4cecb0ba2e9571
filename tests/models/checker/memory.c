/* C11's memory model, behind the hooks that the compiler calls for ThreadSanitizer.
 *
 * Vector clocks say what happens before what. An atomic keeps all its stores, and a load may see
 * any that is not older than one which something before it has seen. Plain memory has one value,
 * since two accesses to it that are not ordered are a fault.
 */
#include <string.h>

#include "base/hash.h"
#include "models/checker/search.h"

enum { MOST_ATOMICS = 64, MOST_STORES = 512, WORDS = 4096, MOST_TOUCHES = 40 };

typedef struct {
    uint16_t of[THREADS];
} Clock;

typedef struct {
    uint64_t value, identity;
    Clock released;
    Clock seen; /* when each thread first did, or 0 */
} Store;

typedef struct {
    void *address;
    unsigned size;
    int count, last_sequential;
    int loaded[THREADS]; /* 1 + the oldest that each has loaded since it last waited, or 0 */
    Store stores[MOST_STORES];
} Atomic;

enum { WRITES = 1, IS_ATOMIC = 2 };

typedef struct {
    uint8_t thread, kind, bytes;
    uint16_t time;
} Touch;

/* The latest accesses to eight bytes. */
typedef struct {
    uintptr_t number;
    uint64_t run;
    int count;
    uint8_t overwritten; /* bytes written plainly since an atomic last looked */
    Touch touches[MOST_TOUCHES];
} Word;

static struct {
    Clock now[THREADS], fenced[THREADS], acquirable[THREADS];
    Clock full_fences, light_fences, heavy_fences;
} clocks;

static Atomic atomics[MOST_ATOMICS];
static int atomic_count;
static Word words[WORDS];
static uint64_t run;

static void join(Clock *into, Clock other)
{
    for (int thread = 0; thread < THREADS; thread++)
        if (other.of[thread] > into->of[thread])
            into->of[thread] = other.of[thread];
}

static Clock *now(void)
{
    return &clocks.now[model_thread()];
}

static uint16_t *own_time(void)
{
    return &now()->of[model_thread()];
}

void memory_reset(void)
{
    run++;
    atomic_count = 0;
    memset(&clocks, 0, sizeof clocks);
    for (int thread = 0; thread < THREADS; thread++)
        clocks.now[thread].of[thread] = 1;
}

void memory_start_threads(void)
{
    for (int thread = 1; thread < THREADS; thread++)
        join(&clocks.now[thread], clocks.now[0]);
}

void memory_join_threads(void)
{
    for (int thread = 1; thread < THREADS; thread++)
        join(&clocks.now[0], clocks.now[thread]);
}

static Word *word_at(uintptr_t number)
{
    for (uint64_t index = hash_scramble(number), tries = 0; tries < WORDS; index++, tries++) {
        Word *word = &words[index % WORDS];
        if (word->run != run) {
            word->number = number;
            word->run = run;
            word->count = word->overwritten = 0;
        }
        if (word->number == number)
            return word;
    }
    model_fail("the model touches too much memory");
}

static void touch_word(Word *word, uint8_t bytes, uint8_t kind)
{
    Touch touch = {(uint8_t)model_thread(), kind, bytes, *own_time()};
    int place = word->count;
    for (int index = 0; index < word->count; index++) {
        Touch other = word->touches[index];
        if (other.thread == touch.thread && other.kind == kind && other.bytes == bytes)
            place = index;
        else if (other.bytes & bytes && (other.kind | kind) & WRITES &&
                 !(other.kind & kind & IS_ATOMIC) && other.time > now()->of[other.thread])
            model_fail("a race on plain memory");
    }
    CHECK_MODEL(place < MOST_TOUCHES);
    word->touches[place] = touch;
    word->count += place == word->count;
    if (kind == WRITES)
        word->overwritten |= bytes;
}

static uint8_t bytes_in_word(uintptr_t start, uintptr_t length)
{
    return (uint8_t)(((1U << (length < 8 ? length : 8)) - 1) << start % 8);
}

static void touch(const void *address, uintptr_t length, uint8_t kind)
{
    if (!model_thread() || search_is_thread_local(address))
        return;
    for (uintptr_t start = (uintptr_t)address, end = start + length; start < end;
         start = start / 8 * 8 + 8)
        touch_word(word_at(start / 8), bytes_in_word(start, end - start), kind);
}

static void see(Store *store)
{
    if (!store->seen.of[model_thread()])
        store->seen.of[model_thread()] = *own_time();
}

static Store *append(Atomic *atomic, uint64_t value, uint64_t identity)
{
    CHECK_MODEL(atomic->count < MOST_STORES);
    Store *store = &atomic->stores[atomic->count++];
    *store = (Store){.value = value, .identity = identity};
    return store;
}

static Atomic *find_atomic(void *address, unsigned size)
{
    Atomic *atomic = atomics;
    while (atomic < atomics + atomic_count && atomic->address != address)
        atomic++;
    CHECK_MODEL(atomic < atomics + MOST_ATOMICS);
    Word *word = word_at((uintptr_t)address / 8);
    uint8_t bytes = bytes_in_word((uintptr_t)address, size);
    if (atomic == atomics + atomic_count) {
        atomic_count++;
        atomic->address = address;
        atomic->size = size;
        memset(atomic->loaded, 0, sizeof atomic->loaded);
    } else if (!(word->overwritten & bytes)) {
        return atomic;
    }
    /* Any access after a plain write either races with it or can see nothing older. */
    uint64_t value = 0;
    memcpy(&value, address, size);
    word->overwritten &= (uint8_t)~bytes;
    atomic->count = atomic->last_sequential = 0;
    append(atomic, value, hash_scramble(value));
    return atomic;
}

static Atomic *begin_access(volatile void *address, unsigned size, uint8_t kind)
{
    search_preempt();
    touch((void *)address, size, IS_ATOMIC | kind);
    return find_atomic((void *)address, size);
}

static bool acquires(int order)
{
    return order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE;
}

static bool releases(int order)
{
    return order != __ATOMIC_RELAXED && order != __ATOMIC_ACQUIRE;
}

static uint64_t read_from(Atomic *atomic, int index, int order)
{
    Store *store = &atomic->stores[index];
    see(store);
    join(acquires(order) ? now() : &clocks.acquirable[model_thread()], store->released);
    search_record(index + 1 < atomic->count ? "loads the stale" : "loads", store->value,
                  store->identity);
    return store->value;
}

static void note_load(Atomic *atomic, int index)
{
    if (!atomic->loaded[model_thread()])
        atomic->loaded[model_thread()] = index + 1;
}

/* `inherited` continues a release sequence. */
static void write_to(Atomic *atomic, uint64_t value, int order, Clock inherited)
{
    uint64_t before = atomic->stores[atomic->count - 1].identity;
    if (order == __ATOMIC_SEQ_CST)
        atomic->last_sequential = atomic->count;
    if (atomic->loaded[model_thread()] == atomic->count)
        atomic->loaded[model_thread()]++; /* its own store is no news */
    Store *store = append(atomic, value, search_next_event());
    store->released = releases(order) ? *now() : clocks.fenced[model_thread()];
    join(&store->released, inherited);
    see(store);
    memcpy(atomic->address, &value, atomic->size);
    search_record("stores", value, before);
    ++*own_time();
}

static bool is_known(const Store *store)
{
    for (int thread = 0; thread < THREADS; thread++)
        if (store->seen.of[thread] && store->seen.of[thread] <= now()->of[thread])
            return true;
    return false;
}

static uint64_t load(volatile void *address, unsigned size, int order)
{
    Atomic *atomic = begin_access(address, size, 0);
    int newest = atomic->count - 1, oldest = newest;
    int limit = order == __ATOMIC_SEQ_CST ? atomic->last_sequential : 0;
    while (oldest > limit && !is_known(&atomic->stores[oldest]))
        oldest--;
    int index = newest - search_deviate(newest - oldest + 1);
    note_load(atomic, index);
    return read_from(atomic, index, order);
}

static void store(volatile void *address, unsigned size, uint64_t value, int order)
{
    if (!search_omits_store())
        write_to(begin_access(address, size, WRITES), value, order, (Clock){});
}

static uint64_t latest(const Atomic *atomic)
{
    return atomic->stores[atomic->count - 1].value;
}

static uint64_t replace(Atomic *atomic, uint64_t value, int order)
{
    uint64_t old = read_from(atomic, atomic->count - 1, order);
    if (!search_omits_store())
        write_to(atomic, value, order, atomic->stores[atomic->count - 1].released);
    return old;
}

static bool swap_if(Atomic *atomic, void *expected, uint64_t value, int order, int order_if_not)
{
    if (!memcmp(expected, atomic->address, atomic->size)) {
        replace(atomic, value, order);
        return true;
    }
    note_load(atomic, atomic->count - 1);
    uint64_t found = read_from(atomic, atomic->count - 1, order_if_not);
    memcpy(expected, &found, atomic->size);
    return false;
}

bool memory_has_news(int thread)
{
    for (const Atomic *atomic = atomics; atomic < atomics + atomic_count; atomic++)
        if (atomic->loaded[thread] && atomic->loaded[thread] < atomic->count)
            return true;
    return false;
}

/* Every store is seen in the end. A run in which one is still missed is like one that has not yet
 * made the look that failed. */
void memory_take_news(void)
{
    uint64_t news = 0;
    for (Atomic *atomic = atomics; atomic < atomics + atomic_count; atomic++)
        if (atomic->loaded[model_thread()]) {
            see(&atomic->stores[atomic->count - 1]);
            news += hash_scramble(atomic->stores[atomic->count - 1].identity);
            atomic->loaded[model_thread()] = 0;
        }
    search_record("goes on", 0, news);
}

/* Takes in one clock of fences, and adds to another. */
static void exchange_clocks(const char *what, const Clock *taken, Clock *given)
{
    uint64_t identity;
    static_assert(sizeof identity == sizeof *taken, "a clock is a word");
    search_preempt();
    join(now(), *taken);
    join(given, *now());
    memcpy(&identity, now(), sizeof identity);
    search_record(what, 0, identity);
    ++*own_time();
}

void model_membarrier(void)
{
    if (model_keeps("membarrier"))
        exchange_clocks("calls membarrier", &clocks.light_fences, &clocks.heavy_fences);
}

void __tsan_atomic_signal_fence(int order)
{
    if (order == __ATOMIC_SEQ_CST)
        exchange_clocks("fences lightly", &clocks.heavy_fences, &clocks.light_fences);
}

void __tsan_atomic_thread_fence(int order)
{
    if (acquires(order))
        join(now(), clocks.acquirable[model_thread()]);
    if (order == __ATOMIC_SEQ_CST)
        exchange_clocks("fences", &clocks.full_fences, &clocks.full_fences);
    if (releases(order))
        clocks.fenced[model_thread()] = *now();
    ++*own_time();
}

#define DEFINE_UPDATE(bits, name, result)                                                          \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile void *address, uint##bits##_t value,      \
                                                int order)                                         \
    {                                                                                              \
        Atomic *atomic = begin_access(address, bits / 8, WRITES);                                  \
        return (uint##bits##_t)replace(atomic, (uint##bits##_t)(result), order);                   \
    }

#define DEFINE_SWAP(bits, strength)                                                                \
    bool __tsan_atomic##bits##_compare_exchange_##strength(                                        \
        volatile void *address, void *expected, uint##bits##_t value, int order, int order_if_not) \
    {                                                                                              \
        return swap_if(begin_access(address, bits / 8, WRITES), expected, value, order,            \
                       order_if_not);                                                              \
    }

#define DEFINE_ATOMICS(bits)                                                                       \
    uint##bits##_t __tsan_atomic##bits##_load(const volatile void *address, int order)             \
    {                                                                                              \
        return (uint##bits##_t)load((void *)address, bits / 8, order);                             \
    }                                                                                              \
    void __tsan_atomic##bits##_store(volatile void *address, uint##bits##_t value, int order)      \
    {                                                                                              \
        store(address, bits / 8, value, order);                                                    \
    }                                                                                              \
    DEFINE_UPDATE(bits, exchange, value)                                                           \
    DEFINE_UPDATE(bits, fetch_add, latest(atomic) + value)                                         \
    DEFINE_UPDATE(bits, fetch_sub, latest(atomic) - value)                                         \
    DEFINE_UPDATE(bits, fetch_or, latest(atomic) | value)                                          \
    DEFINE_SWAP(bits, strong)                                                                      \
    DEFINE_SWAP(bits, weak)

DEFINE_ATOMICS(8)
DEFINE_ATOMICS(16)
DEFINE_ATOMICS(32)
DEFINE_ATOMICS(64)

#define DEFINE_ACCESSES(bytes)                                                                     \
    void __tsan_read##bytes(void *address)                                                         \
    {                                                                                              \
        touch(address, bytes, 0);                                                                  \
    }                                                                                              \
    void __tsan_write##bytes(void *address)                                                        \
    {                                                                                              \
        touch(address, bytes, WRITES);                                                             \
    }

DEFINE_ACCESSES(1)
DEFINE_ACCESSES(2)
DEFINE_ACCESSES(4)
DEFINE_ACCESSES(8)
DEFINE_ACCESSES(16)

void __tsan_read_range(void *address, uintptr_t length)
{
    touch(address, length, 0);
}

void __tsan_write_range(void *address, uintptr_t length)
{
    touch(address, length, WRITES);
}

void __tsan_init(void)
{
}
