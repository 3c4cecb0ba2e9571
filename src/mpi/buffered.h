/* Buffers for buffered sends, as their owners see them. */
#pragma once

#include "mpi/handle.h"

typedef struct SendBuffer SendBuffer;

/* Empties `*place`, then waits until the messages in the buffer that was there, if any, have left.
 */
void send_buffer_close(SendBuffer **place);
