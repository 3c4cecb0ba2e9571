/* Memory that peers on other hosts read and write by themselves, where a fabric allows it. */
#pragma once

#include "core/core.h"
#include "link/net.h"

/* A longer range is better sent as a message, which is spread over all rails. */
enum { EXPOSED_ACCESS_MAX = 1 << 20 };

bool core_may_expose(const Endpoint *endpoint);

/* If it returns NULL, so is the key's address. The memory must stay mapped until it is concealed.
 */
NetExposure *core_expose(Endpoint *endpoint, void *base, uint64_t length, NetKey *key);
void core_conceal(Endpoint *endpoint, NetExposure *exposure); /* which may be NULL */

/* Returns whether the access has begun. It is in no order with messages or other accesses, and its
 * `end` is a callback of the core. */
bool core_access_exposed(Endpoint *endpoint, int peer, const NetAccess *access);
