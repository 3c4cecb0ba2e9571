/* libibverbs, which is loaded only when the link is opened. Posting and polling are inline in its
 * header, and go straight to the adapter's driver.
 */
#pragma once

#include <infiniband/verbs.h>

#include "link/net.h"

/* Its macros of these names choose among versions by calling them directly. */
#undef ibv_query_port
#undef ibv_reg_mr

#define VERBS_CALLS(CALL)                                                                          \
    CALL(ibv_get_device_list)                                                                      \
    CALL(ibv_free_device_list)                                                                     \
    CALL(ibv_open_device)                                                                          \
    CALL(ibv_close_device)                                                                         \
    CALL(ibv_query_device)                                                                         \
    CALL(ibv_query_port)                                                                           \
    CALL(ibv_query_pkey)                                                                           \
    CALL(_ibv_query_gid_ex)                                                                        \
    CALL(ibv_get_async_event)                                                                      \
    CALL(ibv_ack_async_event)                                                                      \
    CALL(ibv_is_fork_initialized)                                                                  \
    CALL(ibv_fork_init)                                                                            \
    CALL(ibv_alloc_pd)                                                                             \
    CALL(ibv_dealloc_pd)                                                                           \
    CALL(ibv_reg_mr)                                                                               \
    CALL(ibv_reg_dmabuf_mr)                                                                        \
    CALL(ibv_dereg_mr)                                                                             \
    CALL(ibv_create_comp_channel)                                                                  \
    CALL(ibv_destroy_comp_channel)                                                                 \
    CALL(ibv_create_cq)                                                                            \
    CALL(ibv_destroy_cq)                                                                           \
    CALL(ibv_get_cq_event)                                                                         \
    CALL(ibv_ack_cq_events)                                                                        \
    CALL(ibv_create_qp)                                                                            \
    CALL(ibv_modify_qp)                                                                            \
    CALL(ibv_destroy_qp)                                                                           \
    CALL(ibv_create_ah)                                                                            \
    CALL(ibv_destroy_ah)                                                                           \
    CALL(ibv_wc_status_str)

typedef struct {
#define DECLARE(name) typeof(name) *name;
    VERBS_CALLS(DECLARE)
#undef DECLARE
} Verbs;

extern Verbs verbs;

bool verbs_load(Excuse *excuse);

/* Says that `ulimit -l` is too low and what follows, unless a rank on this host has done so. */
void verbs_complain_of_limit(const char *consequence);
