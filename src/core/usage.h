/* What an endpoint has been used for, beyond the counters of dunlin.h. */
#pragma once

#include "core/core.h"

/* The first class of sizes holds up to 8 bytes, and each next one up to 8 times as many. */
enum { USAGE_SIZES = 8, SMALLEST_SIZES = 8 };

typedef struct {
    uint64_t messages[USAGE_SIZES]; /* sent */
    int64_t waited;                 /* nanoseconds for which any thread was waiting */
} Usage;

/* Usage is known only after this call, which takes sends and waits off their quickest paths. */
void core_measure(Endpoint *endpoint);
Usage core_usage(const Endpoint *endpoint);

/* The rest is always counted. */

/* The bytes of the matched messages sent by the link of that name. */
uint64_t core_link_bytes(const Endpoint *endpoint, const char *link);

typedef struct {
    char name[48];  /* of the link, a space, and that of the interface or port */
    uint64_t bytes; /* sent, of any kind, with the link's headers */
} RailUsage;

typedef struct {
    RailUsage each[16];
    int count;
    uint64_t other_bytes; /* of rails that there is no room for */
} Rails;

Rails core_rails(const Endpoint *endpoint);
void rails_add(Rails *rails, const RailUsage *rail);
