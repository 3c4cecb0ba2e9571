/* MPI_Dims_create: the factors whose largest and smallest are closest.
 *
 * The search tries falling sequences of divisors, and leaves a branch once it cannot match the best
 * so far. Among equally close sequences, the one whose small factors are greatest wins.
 */
#include <limits.h>
#include <stdlib.h>

#include "mpi/bodies.h"
#include "mpi/group.h"

/* No int has more divisors than this, or as many prime factors. */
enum { MAX_DIVISORS = 1600, MAX_FACTORS = 31 };

typedef struct {
    int divisors[MAX_DIVISORS], divisor_count; /* rising */
    int primes[MAX_FACTORS], prime_count;      /* rising, with repeats */
    int slots;
    int trial[MAX_FACTORS], best[MAX_FACTORS];
    int best_spread;
} Search;

static void factorise(Search *search, int number)
{
    search->divisors[search->divisor_count++] = 1;
    for (int prime = 1; number > 1;) {
        prime++;
        if (prime > number / prime)
            prime = number;
        for (int known = search->divisor_count; number % prime == 0; number /= prime) {
            search->primes[search->prime_count++] = prime;
            for (int i = 0; i < known; i++, search->divisor_count++)
                search->divisors[search->divisor_count] =
                    search->divisors[search->divisor_count - known] * prime;
        }
    }
    qsort(search->divisors, search->divisor_count, sizeof(int), compare_ints);
}

/* Stops early once it is beyond every int. */
static int64_t power(int64_t base, int exponent)
{
    int64_t result = 1;
    for (; exponent && result <= INT_MAX; exponent--)
        result *= base;
    return result;
}

static int largest_prime_of(const Search *search, int number)
{
    for (int i = search->prime_count - 1; i >= 0; i--)
        if (number % search->primes[i] == 0)
            return search->primes[i];
    return 1;
}

static void keep_if_better(Search *search)
{
    int slot = search->slots - 1, spread = search->trial[0] - search->trial[slot];
    while (slot && search->trial[slot] == search->best[slot])
        slot--;
    if (spread < search->best_spread ||
        (spread == search->best_spread && search->trial[slot] > search->best[slot])) {
        search->best_spread = spread;
        memcpy(search->best, search->trial, sizeof search->best);
    }
}

/* Fills the trial from `slot` on with factors of `rest`, none above the one before. */
static void fill(Search *search, int slot, int rest) /* NOLINT(misc-no-recursion): 31 deep */
{
    int *trial = search->trial, after = search->slots - slot - 1;
    if (!after) {
        trial[slot] = rest;
        keep_if_better(search);
        return;
    }
    int least = largest_prime_of(search, rest), most = slot ? trial[slot - 1] : rest;
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= most; i++) {
        int factor = trial[slot] = search->divisors[i];
        if (factor < least || rest % factor || power(factor, after + 1) < rest)
            continue;
        int needed_smallest = trial[0] - search->best_spread;
        if (needed_smallest > 1 && power(needed_smallest, after) > rest / factor)
            return;
        fill(search, slot + 1, rest / factor);
    }
}

static void balance(Search *search, int number, int slots)
{
    factorise(search, number);
    search->slots = slots < search->prime_count ? slots : search->prime_count;
    search->best_spread = INT_MAX;
    if (search->slots < search->prime_count)
        fill(search, 0, number);
    else
        for (int i = 0; i < search->slots; i++)
            search->best[i] = search->primes[search->slots - 1 - i];
}

int mpi_dims_create(int nnodes, int ndims, int dims[])
{
    if (nnodes < 1 || ndims < 0)
        return fail(MPI_ERR_DIMS, "there is no grid of %d nodes in %d dimensions", nnodes, ndims);
    TRY(check_list(dims, ndims, "dims"));
    int rest = nnodes, slots = 0;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0 || (dims[i] && rest % dims[i]))
            return fail(MPI_ERR_DIMS, "%d nodes cannot be laid out with dims[%d] = %d", nnodes, i,
                        dims[i]);
        if (dims[i])
            rest /= dims[i];
        else
            slots++;
    }
    if (!slots && rest > 1)
        return fail(MPI_ERR_DIMS, "the given dimensions hold %d nodes, not %d", nnodes / rest,
                    nnodes);
    Search search = {};
    balance(&search, rest, slots);
    for (int i = 0, next = 0; i < ndims; i++)
        if (!dims[i])
            dims[i] = next < search.slots ? search.best[next++] : 1;
    return MPI_SUCCESS;
}
