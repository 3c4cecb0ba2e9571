/* What the other threads of this process are doing, as far as /proc tells. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Whether no thread can do anything before another wakes it, but for those that `is_excused` and
 * the library's own, which act only for peers. If so, `*history` is changed by a number that stays
 * the same only while none of them runs. With `program_abstains`, the program's threads are known
 * not to call the library, whatever they do. */
bool bystanders_are_parked(bool (*is_excused)(pid_t thread), bool program_abstains,
                           uint64_t *history);
