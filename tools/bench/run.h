/* A run is a JSON object, whose form docs/measuring.md describes. It is the same whether it was
 * just measured or read from a file, and all output is made from it.
 *
 * Later releases must read every earlier version. New members and new tests need no new version,
 * since a reader passes over members that it does not know.
 */
#pragma once

#include <jansson.h>

#include "../columns.h"

enum { RUN_VERSION = 1, RUN_BYTES_MAX = 16 << 20, RUN_RESULTS_MAX = 2000, RUN_TESTS_MAX = 64 };

typedef enum { PLACEMENT_ONE_HOST, PLACEMENT_ONE_KERNEL, PLACEMENT_APART } Placement;
extern const char *const placement_names[3];

typedef struct {
    char text[400];
} Problem;

/* Returns a run, or NULL and why. In a run, every member that the format requires is there, every
 * known member has its type, no number is negative, and no text has a control character. */
json_t *run_read(const char *bytes, size_t length, Problem *problem);

bool text_is_printable(const char *text); /* it has no control character */
void text_make_plain(char *text);         /* all but printable ASCII becomes a question mark */

/* A missing member reads as "" or 0. */
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);
bool text_is(const json_t *object, const char *key, const char *text);

/* Its label, or else its library's name. */
const char *run_name(const json_t *run);

/* The run's result of `test` with the size and ranks of `like`, or NULL. */
const json_t *run_find(const json_t *run, const char *test, const json_t *like);

/* For the solver: the speed-up over the same run's result with the fewest ranks, and that for each
 * added rank. Both are 0 for other tests. */
typedef struct {
    double speed_up, efficiency;
} Scaling;

Scaling run_scaling(const json_t *run, const json_t *result);

/* The median distance between the pair's cores in nanoseconds, or 0. */
double run_distance(const json_t *run);

double result_spread(const json_t *result); /* half the distance of the quartiles, in percent */
Figure result_size(const json_t *result);   /* "64 KiB", "512 x 512" or "" */
Figure size_of(double bytes);
