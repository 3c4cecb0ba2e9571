/* Chooses who moves the bytes of an access to memory that this rank has not mapped. */
#pragma once

#include "rma/order.h"

typedef enum {
    ROUTE_MESSAGES,
    ROUTE_KERNEL,
    ROUTE_DONE, /* the target was asked, and has done it already */
} Route;

Route route_choose(Window *window, Target *target, const Access *access);

/* For a neighbour that only messages can reach. */
void route_prepare_messages(Window *window, Target *target);
