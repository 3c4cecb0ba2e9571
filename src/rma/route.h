/* Chooses between messages and the kernel's copies, for memory that this rank has not mapped. */
#pragma once

#include "rma/order.h"

bool route_is_by_message(Window *window, Target *target, const Access *access);

/* Confirms the orders of a passive epoch, and learns from how long that takes. */
RmaResult route_confirm(Window *window, Target *target);
