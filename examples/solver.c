/* Finds the steady temperature of a heated square plate by conjugate gradients, and compares it
 * with the known answer.
 *
 *     mpicc -O2 -o solver solver.c -lm && mpiexec -n 4 ./solver [POINTS_A_SIDE]
 *
 * Each rank holds a strip of rows inside a frame. The frame is zero at the plate's edge, and
 * elsewhere holds a copy of the neighbour's nearest row.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int side;            /* of the whole grid */
    int first_row, rows; /* of this rank's strip */
    int above, below;    /* the neighbours' ranks */
} Strip;

static size_t at(const Strip *strip, int row, int column)
{
    return (size_t)row * (strip->side + 2) + column;
}

static double *new_field(const Strip *strip)
{
    double *field = calloc(at(strip, strip->rows + 2, 0), sizeof *field);
    if (!field) {
        fprintf(stderr, "solver: out of memory\n");
        exit(EXIT_FAILURE);
    }
    return field;
}

/* The answer is bump(x) * bump(y). Differences are exact on it, so all error is the solver's. */
static double bump(const Strip *strip, int index)
{
    double x = index / (strip->side + 1.0);
    return 4 * x * (1 - x);
}

static void exchange_edges(const Strip *strip, double *field)
{
    int side = strip->side, last = strip->rows;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Irecv(&field[at(strip, 0, 1)], side, MPI_DOUBLE, strip->above, 0, world, &requests[0]);
    MPI_Irecv(&field[at(strip, last + 1, 1)], side, MPI_DOUBLE, strip->below, 0, world,
              &requests[1]);
    MPI_Isend(&field[at(strip, 1, 1)], side, MPI_DOUBLE, strip->above, 0, world, &requests[2]);
    MPI_Isend(&field[at(strip, last, 1)], side, MPI_DOUBLE, strip->below, 0, world, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

/* The heat that each point loses to its four neighbours. */
static void apply_stencil(const Strip *strip, double *field, double *loss)
{
    exchange_edges(strip, field);
    size_t width = at(strip, 1, 0);
    for (int row = 1; row <= strip->rows; row++)
        for (size_t i = at(strip, row, 1); i <= at(strip, row, strip->side); i++)
            loss[i] =
                4 * field[i] - field[i - 1] - field[i + 1] - field[i - width] - field[i + width];
}

static double dot(const Strip *strip, const double *first, const double *second)
{
    double sum = 0;
    for (size_t i = at(strip, 1, 0); i < at(strip, strip->rows + 1, 0); i++)
        sum += first[i] * second[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* Turns `residual` from the heat supplied into what is unexplained. Returns the steps taken. */
static int solve(const Strip *strip, double *residual, double *temperature)
{
    double *direction = new_field(strip), *loss = new_field(strip);
    size_t first = at(strip, 1, 0), end = at(strip, strip->rows + 1, 0);
    double norm = dot(strip, residual, residual), goal = norm * 1e-18, carried = 0;
    int steps = 0;
    for (; norm > goal && steps < 10 * strip->side; steps++) {
        for (size_t i = first; i < end; i++)
            direction[i] = residual[i] + carried * direction[i];
        apply_stencil(strip, direction, loss);
        double distance = norm / dot(strip, direction, loss), old_norm = norm;
        for (size_t i = first; i < end; i++) {
            temperature[i] += distance * direction[i];
            residual[i] -= distance * loss[i];
        }
        norm = dot(strip, residual, residual);
        carried = norm / old_norm;
    }
    free(direction);
    free(loss);
    return steps;
}

static double *heat_supplied(const Strip *strip)
{
    double *heat = new_field(strip), spacing = 1 / (strip->side + 1.0);
    for (int row = 1; row <= strip->rows; row++)
        for (int column = 1; column <= strip->side; column++)
            heat[at(strip, row, column)] =
                8 * spacing * spacing * (bump(strip, strip->first_row + row) + bump(strip, column));
    return heat;
}

static double largest_error(const Strip *strip, const double *temperature)
{
    double largest = 0;
    for (int row = 1; row <= strip->rows; row++) {
        for (int column = 1; column <= strip->side; column++) {
            double exact = bump(strip, strip->first_row + row) * bump(strip, column);
            double error = fabs(temperature[at(strip, row, column)] - exact);
            largest = isnan(error) ? INFINITY : fmax(largest, error);
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return largest;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long side = argc > 1 ? strtol(argv[1], NULL, 10) : 400 + ranks / 400 * 400;
    if (side < ranks || side > 100000) {
        if (rank == 0)
            fprintf(stderr, "solver: give from %d to 100000 points a side\n", ranks);
        MPI_Finalize();
        return EXIT_FAILURE;
    }

    Strip strip = {.side = (int)side,
                   .first_row = (int)(side * rank / ranks),
                   .rows = (int)(side * (rank + 1) / ranks - side * rank / ranks),
                   .above = rank > 0 ? rank - 1 : MPI_PROC_NULL,
                   .below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};
    double *heat = heat_supplied(&strip), *temperature = new_field(&strip);
    double start = MPI_Wtime();
    int steps = solve(&strip, heat, temperature);
    double seconds = MPI_Wtime() - start, error = largest_error(&strip, temperature);
    if (rank == 0)
        printf("%ld x %ld points on %d ranks: %d steps in %.2f s, largest error %.1e: %s\n", side,
               side, ranks, steps, seconds, error, error < 1e-7 ? "right" : "WRONG");
    free(heat);
    free(temperature);
    MPI_Finalize();
    return error < 1e-7 ? EXIT_SUCCESS : EXIT_FAILURE;
}
