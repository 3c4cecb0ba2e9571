/* Buffers for buffered sends, as their owners see them. */
#pragma once

#include "mpi/handle.h"

typedef struct SendBuffer SendBuffer;

/* Empties `*place`, then waits until the messages in the buffer that was there, if any, have left.
 */
void send_buffer_close(SendBuffer **place);

/* Waits until a session's messages have left, whichever buffers hold them. NULL stands for the
 * world model, whose end also detaches the process's buffer. */
void send_buffers_finish(const Session *session);
