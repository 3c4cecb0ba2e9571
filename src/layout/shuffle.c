/* Masked moves and byte permutations with AVX-512. A masked byte is neither read nor written, and
 * cannot fault. */
#include "layout/shuffle.h"

#include <stdlib.h>

#include "base/processor.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define WITH_SHUFFLES __attribute__((target("avx512f,avx512bw,avx512vbmi,bmi2")))

enum { FEWEST_RUNS = 3 }; /* in a group, to beat plain moves */

static uint64_t elements_in_group(const Layout *layout)
{
    uint64_t span = (uint64_t)(layout->true_ub - layout->true_lb);
    if (!layout->size || layout_is_dense(layout) || span > SHUFFLE_WINDOW || layout->extent <= 0)
        return 0;
    return smaller(SHUFFLE_VECTOR / layout->size,
                   1 + (SHUFFLE_WINDOW - span) / (uint64_t)layout->extent);
}

static void plan_run(Shuffle *plan, uint64_t first, uint64_t length)
{
    uint64_t size = plan->size;
    for (uint64_t i = 0; i < length; i++) {
        plan->scatter[first + i] = (uint8_t)(size + i);
        plan->gather[size + i] = (uint8_t)(first + i);
    }
    __uint128_t mask = (((__uint128_t)1 << length) - 1) << first;
    plan->window_mask[0] |= (uint64_t)mask;
    plan->window_mask[1] |= (uint64_t)(mask >> SHUFFLE_VECTOR);
    plan->size += length;
}

Shuffle *shuffle_plan(const Layout *layout)
{
    uint64_t elements = elements_in_group(layout);
    if (elements * layout->part_count < FEWEST_RUNS || !PROCESSOR_HAS_AVX512())
        return NULL;
    Shuffle *plan = malloc(sizeof *plan);
    if (!plan)
        return NULL;
    *plan = (Shuffle){.window_start = layout->true_lb,
                      .elements = elements,
                      .extent = elements * (uint64_t)layout->extent};
    for (uint64_t element = 0; element < elements; element++)
        for (uint64_t part = 0; part < layout->part_count; part++)
            plan_run(plan,
                     element * layout->extent +
                         (layout->parts[part].displacement - layout->true_lb),
                     part_length(layout, part));
    return plan;
}

WITH_SHUFFLES static void gather_groups(const Shuffle *plan, const char *window, char *packed,
                                        uint64_t groups)
{
    __m512i order = _mm512_loadu_si512(plan->gather);
    uint64_t low_mask = plan->window_mask[0], high_mask = plan->window_mask[1];
    uint64_t size = plan->size, extent = plan->extent, packed_mask = _bzhi_u64(UINT64_MAX, size);
    for (; groups; groups--, window = address_at(window, extent), packed += size) {
        __m512i low = _mm512_maskz_loadu_epi8(low_mask, window);
        __m512i high = _mm512_maskz_loadu_epi8(high_mask, window + SHUFFLE_VECTOR);
        _mm512_mask_storeu_epi8(packed, packed_mask, _mm512_permutex2var_epi8(low, order, high));
    }
}

WITH_SHUFFLES static void scatter_groups(const Shuffle *plan, char *window, const char *packed,
                                         uint64_t groups)
{
    __m512i low_order = _mm512_loadu_si512(plan->scatter);
    __m512i high_order = _mm512_loadu_si512(plan->scatter + SHUFFLE_VECTOR);
    uint64_t low_mask = plan->window_mask[0], high_mask = plan->window_mask[1];
    uint64_t size = plan->size, extent = plan->extent, packed_mask = _bzhi_u64(UINT64_MAX, size);
    for (; groups; groups--, window = address_at(window, extent), packed += size) {
        __m512i bytes = _mm512_maskz_loadu_epi8(packed_mask, packed);
        _mm512_mask_storeu_epi8(window, low_mask, _mm512_permutexvar_epi8(low_order, bytes));
        _mm512_mask_storeu_epi8(window + SHUFFLE_VECTOR, high_mask,
                                _mm512_permutexvar_epi8(high_order, bytes));
    }
}

uint64_t shuffle_elements(const Shuffle *plan, char *base, char *packed, uint64_t count,
                          Direction direction)
{
    uint64_t groups = count / plan->elements;
    if (direction == PACKING)
        gather_groups(plan, address_at(base, plan->window_start), packed, groups);
    else
        scatter_groups(plan, address_at(base, plan->window_start), packed, groups);
    return groups * plan->elements;
}

WITH_SHUFFLES static void move_runs(const LayoutPart *parts, uint64_t count, char *origin,
                                    char *packed, Direction direction)
{
    for (const LayoutPart *part = parts; part < parts + count; part++) {
        uint64_t length = part[1].start - part->start;
        char *memory = address_at(origin, part->displacement);
        char *to = direction == PACKING ? packed : memory;
        const char *from = direction == PACKING ? memory : packed;
        if (length <= SHUFFLE_VECTOR) {
            uint64_t mask = _bzhi_u64(UINT64_MAX, length);
            _mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
        } else {
            memcpy(to, from, length);
        }
        packed += length;
    }
}

bool shuffle_runs(const LayoutPart *parts, uint64_t count, char *origin, char *packed,
                  Direction direction)
{
    if (!PROCESSOR_HAS_AVX512())
        return false;
    move_runs(parts, count, origin, packed, direction);
    return true;
}

#endif
