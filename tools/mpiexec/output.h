/* Carries the ranks' output to mpiexec's own, whole lines at a time. */
#pragma once

/* `descriptors` are where output and errors go. With `merge`, all goes to the first. */
void output_prepare(const int descriptors[2], bool label_lines, bool merge);

/* Makes the descriptors that become a rank's standard output and error; the caller closes both.
 * An agent's have an empty label, since it labels its own lines. Returns false with errno set. */
bool output_connect(const char *label, int descriptors[2]);

/* Adds whole lines of mpiexec's own to the errors, as much as a pipe holds, and does not wait. */
void output_say(const char *text);

/* Nothing is carried before the first call of this or of output_finish. */
void output_start(void);

/* Says that no rank will be connected any more. The result becomes readable once all output is
 * delivered. That includes what the ranks' children may yet write, unless `abandon_children`. */
int output_finish(bool abandon_children);

/* Whether mpiexec's output went to a pipe that has been closed. */
bool output_has_lost_reader(void);

/* Once all is delivered: the errno of a write that lost output, or 0. */
int output_error(void);

/* Once all is delivered: whether standard error ends in the middle of a line. */
bool output_is_mid_line(void);
