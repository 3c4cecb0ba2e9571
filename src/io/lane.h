/* A lane does chores in order on a thread of its own, which exists only while there are any.
 *
 * That is all that makes an access nonblocking: a chore runs the blocking code, under the library's
 * lock like any caller, while the program computes.
 */
#pragma once

#include "core/core.h"

typedef struct Chore {
    List link;
    void (*run)(struct Chore *chore); /* may free the chore */
} Chore;

typedef struct {
    Endpoint *endpoint;
    List chores;
    bool busy;
} Lane;

void lane_init(Lane *lane, Endpoint *endpoint);
void lane_add(Lane *lane, Chore *chore);

/* Waits until every chore is done. The lane may then be freed. */
void lane_drain(Lane *lane);
