/* How far apart the pair's cores are: the time that a cache line takes from one to the other, with
 * no MPI in the way. It differs severalfold between sockets, and a hypervisor may change it at any
 * moment. Both ranks of the pair make each call; on others, measuring does nothing.
 */
#pragma once

void distance_open(void);

/* Rank 0 gets nanoseconds, or 0 if the two share no memory or do not run at once. */
double distance_measure(void);
