/* Jacobi's method for Poisson's equation on a square, cut into strips. A step exchanges a row with
 * each neighbour, sweeps, and sums the change over all ranks.
 *
 * The solution is a product of sines, which a sweep only scales by `decay`. So after k steps from
 * zero the grid holds 1 - decay^k times the solution, and that is checked.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "team.h"
#include "workload.h"

enum { PAGE_POINTS = PAGE_BYTES / sizeof(double) };

typedef struct {
    size_t side, width; /* a row has a border point at each end */
    size_t first_row, rows;
    double decay;
    long steps;
    Buffer memory;
    double *sines, *grid, *next; /* a strip has a neighbour's row above and below */
} Solver;

void solver_start(Trial *trial)
{
    Solver *solver = trial->state = team_allocate(sizeof *solver);
    solver->side = trial->bytes / sizeof(double);
    solver->width = solver->side + 2;
    solver->first_row = solver->side * trial->rank / trial->size;
    solver->rows = solver->side * (trial->rank + 1) / trial->size - solver->first_row;
    solver->decay = cos(M_PI / (double)(solver->side + 1));
    /* A sweep's speed depends on how its arrays lie within pages, which must not be left to malloc,
     * whose state each library leaves differently. */
    size_t strip = ROUND_UP((solver->rows + 2) * solver->width, PAGE_POINTS) + PAGE_POINTS / 2;
    size_t bytes = (2 * strip + solver->width) * sizeof(double);
    solver->memory = buffer_allocate(bytes, false);
    solver->grid = memset(solver->memory.address, 0, bytes);
    solver->next = solver->grid + strip;
    solver->sines = solver->next + strip;
    for (size_t i = 1; i <= solver->side; i++)
        solver->sines[i] = sin(M_PI * (double)i / (double)(solver->side + 1));
}

static void exchange_rows(const Trial *trial, Solver *solver)
{
    int above = trial->rank ? trial->rank - 1 : MPI_PROC_NULL, count = (int)solver->side;
    int below = trial->rank + 1 < trial->size ? trial->rank + 1 : MPI_PROC_NULL;
    double *top = solver->grid + solver->width + 1;
    double *bottom = top + (solver->rows - 1) * solver->width;
    MPI_Sendrecv(top, count, MPI_DOUBLE, above, 0, bottom + solver->width, count, MPI_DOUBLE, below,
                 0, trial->comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv(bottom, count, MPI_DOUBLE, below, 0, top - solver->width, count, MPI_DOUBLE, above,
                 0, trial->comm, MPI_STATUS_IGNORE);
}

static double sweep(Solver *solver)
{
    double change = 0, *swept = solver->next;
    size_t width = solver->width;
    for (size_t row = 1; row <= solver->rows; row++) {
        const double *above = solver->grid + (row - 1) * width, *old = above + width;
        double source = (1 - solver->decay) * solver->sines[solver->first_row + row];
        for (size_t i = 1; i <= solver->side; i++) {
            double value = (old[i - 1] + old[i + 1] + above[i] + old[i + width]) / 4 +
                           source * solver->sines[i];
            change += value - old[i];
            swept[row * width + i] = value;
        }
    }
    solver->next = solver->grid;
    solver->grid = swept;
    solver->steps++;
    return change;
}

double run_solver(Trial *trial, long rounds)
{
    double started = now();
    for (long round = 0; round < rounds; round++) {
        exchange_rows(trial, trial->state);
        double change = sweep(trial->state), total;
        MPI_Allreduce(&change, &total, 1, MPI_DOUBLE, MPI_SUM, trial->comm);
    }
    return each_round(started, rounds);
}

void solver_finish(Trial *trial)
{
    Solver *solver = trial->state;
    double scale = 1 - pow(solver->decay, (double)solver->steps);
    for (size_t row = 1; row <= solver->rows; row++) {
        for (size_t i = 1; i <= solver->side; i++) {
            double right = scale * solver->sines[solver->first_row + row] * solver->sines[i];
            double found = solver->grid[row * solver->width + i];
            if (!(fabs(found - right) <= 1e-8 * scale))
                team_fail("wrong data in solver on %d ranks: row %zu has %.12g, not %.12g",
                          trial->size, solver->first_row + row, found, right);
        }
    }
    buffer_free(solver->memory);
    free(solver);
}
