/* Tickets name what an origin awaits, so that no address is ever taken from a message.
 *
 * A ticket is never 0. It is good only from the peer that it was given to, and until it is retired.
 */
#pragma once

#include <stdint.h>

typedef enum { TICKET_OF_TRANSFER, TICKET_OF_ANSWER } TicketKind;

uint64_t ticket_issue(TicketKind kind, int peer, void *subject);
void ticket_retire(uint64_t ticket);

/* NULL if the ticket is no good. */
void *ticket_subject(TicketKind kind, int peer, uint64_t ticket);
