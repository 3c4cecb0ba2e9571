/* What launchers say to each other. */
#pragma once

#include "channel.h"

/* Takes an order that passes this launcher, or a report that has reached the head. */
void messages_handle(const Message *message);
