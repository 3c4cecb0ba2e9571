/* A rank announces a CPU atomic on its own desk, then looks at the guard. Whoever closes the guard
 * does the reverse, with a membarrier between, so the announcement needs no fence. That makes
 * closing slow, and a guard opens again only after a long run of updates that could use atomics.
 */
#include "rma/update.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fatal.h"
#include "rma/window.h"

enum { STREAK_TO_OPEN = 1024, SPINS_BEFORE_YIELD = 64 };

bool guard_can_open(void)
{
    return !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0);
}

void guard_init(Guard *guard, bool may_open)
{
    guard->may_open = may_open;
    atomic_init(&guard->state, may_open ? GUARD_OPEN : GUARD_CLOSED);
}

/* A holder needs nobody's help and is soon done, so even a callback may wait for it like this. */
static void pause_for_holder(unsigned *spins)
{
    if (++*spins < SPINS_BEFORE_YIELD)
        cpu_relax();
    else
        sched_yield();
}

static COLD void wait_out_atomics(const Window *window, const Target *target)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0))
        fatal("the kernel refused a membarrier that it had offered");
    unsigned spins = 0;
    /* Pairs with the release in update_try_word: the atomic is over. */
    for (int seat = 0; seat < window->neighbour_count; seat++)
        while (atomic_load_explicit(&window->board[seat].updating, memory_order_acquire) ==
               target->seat + 1)
            pause_for_holder(&spins);
}

static bool guard_try_hold(const Window *window, const Target *target, bool may_close)
{
    atomic_int *state = &target->desk->guard.state;
    int seen = atomic_load_explicit(state, memory_order_relaxed);
    if (seen == GUARD_HELD || (seen == GUARD_OPEN && !may_close))
        return false;
    /* Pairs with the release in guard_let_go: this holder sees what the last one wrote. */
    if (!atomic_compare_exchange_weak_explicit(state, &seen, GUARD_HELD, memory_order_acquire,
                                               memory_order_relaxed))
        return false;
    if (seen == GUARD_OPEN)
        wait_out_atomics(window, target);
    return true;
}

static void guard_let_go(Guard *guard, bool was_word)
{
    guard->word_streak = was_word && guard->may_open ? guard->word_streak + 1 : 0;
    /* Pairs with the acquires in guard_try_hold and update_try_word. */
    atomic_store_explicit(&guard->state,
                          guard->word_streak >= STREAK_TO_OPEN ? GUARD_OPEN : GUARD_CLOSED,
                          memory_order_release);
}

static bool is_integer(Element element)
{
    return element == ELEMENT_INT64 || element == ELEMENT_INT32 || element == ELEMENT_UINT64 ||
           element == ELEMENT_UINT32;
}

#define DEFINE_WORD_UPDATE(name, Word)                                                             \
    static inline void name(Update update, _Atomic Word *word, const char *operand, void *old)     \
    {                                                                                              \
        Word given = 0, before, after;                                                             \
        if (update.operation != OPERATOR_NONE)                                                     \
            memcpy(&given, operand, sizeof given);                                                 \
        if (update.operation == OPERATOR_SUM && is_integer(update.element)) {                      \
            before = atomic_fetch_add_explicit(word, given, memory_order_seq_cst);                 \
        } else if (update.operation == UPDATE_COMPARE_AND_SWAP) {                                  \
            memcpy(&before, operand + sizeof given, sizeof before);                                \
            atomic_compare_exchange_strong_explicit(word, &before, given, memory_order_seq_cst,    \
                                                    memory_order_seq_cst);                         \
        } else if (update.operation == OPERATOR_REPLACE) {                                         \
            before = atomic_exchange_explicit(word, given, memory_order_seq_cst);                  \
        } else if (update.operation == OPERATOR_NONE) {                                            \
            before = atomic_load_explicit(word, memory_order_seq_cst);                             \
        } else {                                                                                   \
            Word seen = atomic_load_explicit(word, memory_order_seq_cst);                          \
            do                                                                                     \
                combine(update, &after, operand, &seen, sizeof after);                             \
            while (!atomic_compare_exchange_weak_explicit(                                         \
                word, &seen, after, memory_order_seq_cst, memory_order_seq_cst));                  \
            before = seen;                                                                         \
        }                                                                                          \
        if (old)                                                                                   \
            memcpy(old, &before, sizeof before);                                                   \
    }

static NOINLINE void combine(Update update, void *out, const void *operand, const void *values,
                             uint64_t length)
{
    kernel_find(update.operation, update.element)(out, operand, values, length);
}

DEFINE_WORD_UPDATE(update_32_bits, uint32_t)
DEFINE_WORD_UPDATE(update_64_bits, uint64_t)

static inline bool is_word(Update update, const void *word, uint64_t length)
{
    return (length == 8 || length == 4) && length == element_sizes[update.element] &&
           !((uintptr_t)word & (length - 1));
}

bool update_try_word(Window *window, const Target *target, Update update, void *word,
                     uint64_t length, const void *operand, void *old)
{
    if (!is_word(update, word, length))
        return false;
    atomic_int *updating = &window->desk->updating;
    atomic_store_explicit(updating, target->seat + 1, memory_order_relaxed);
    /* Pairs with the membarrier in wait_out_atomics, which makes this a full fence. */
    atomic_signal_fence(memory_order_seq_cst);
    /* Pairs with the release in guard_let_go: the atomic sees what the last holder wrote. */
    bool open =
        atomic_load_explicit(&target->desk->guard.state, memory_order_acquire) == GUARD_OPEN;
    if (LIKELY(open) && length == 8)
        update_64_bits(update, word, operand, old);
    else if (open)
        update_32_bits(update, word, operand, old);
    if (!ATOMIC_UPDATES_ARE_FENCES)
        window->stored = true;
    /* Pairs with the acquire in wait_out_atomics. */
    atomic_store_explicit(updating, 0, memory_order_release);
    return open;
}

/* Returns whether the values may have changed. */
static bool update_values(Update update, char *values, uint64_t length, const char *operand,
                          uint64_t operand_length, void *old)
{
    if (old)
        copy_bytes(old, values, length);
    if (update.operation == UPDATE_COMPARE_AND_SWAP) {
        if (memcmp(values, operand + length, length) != 0)
            return false;
        copy_bytes(values, operand, length);
    } else if (operand_length) {
        combine(update, values, operand, values, operand_length);
    }
    return operand_length;
}

static bool update_held(Update update, const Stretch *stretch, const void *operand,
                        uint64_t operand_length, void *old)
{
    static char values[UPDATE_MAX];
    char *address = stretch_address(stretch);
    if (address) {
        update_values(update, address, stretch->length, operand, operand_length, old);
        return true;
    }
    if (update.operation == OPERATOR_REPLACE && operand_length == stretch->length)
        return (!old || stretch_read(stretch, old)) && stretch_write(stretch, operand);
    if (!stretch_read(stretch, values))
        return false;
    return !update_values(update, values, stretch->length, operand, operand_length, old) ||
           stretch_write(stretch, values);
}

bool update_stretch(Window *window, const Target *target, Update update, const Stretch *stretch,
                    const void *operand, uint64_t operand_length, void *old)
{
    char *address = stretch_address(stretch);
    bool word = address && is_word(update, address, stretch->length);
    if (!operand_length)
        update.operation = OPERATOR_NONE;
    for (unsigned spins = 0; !guard_try_hold(window, target, !word); pause_for_holder(&spins))
        if (word && update_try_word(window, target, update, address, stretch->length, operand, old))
            return true;
    bool reached = update_held(update, stretch, operand, operand_length, old);
    guard_let_go(&target->desk->guard, word);
    return reached;
}
