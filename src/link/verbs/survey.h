/* Which of this host's ports a rank uses, and under which address and partition. */
#pragma once

#include "link/verbs/library.h"
#include "link/verbs/name.h"

typedef struct {
    struct ibv_device *device;
    char label[40]; /* such as mlx5_0:1 */
    uint8_t number;
    uint8_t gid_index;
    uint16_t pkey_index;
    bool is_unaddressed; /* a RoCE port with only a link-local address */
    bool is_near;        /* the processors that this rank may run on */
    int rate;            /* in Gbit/s */
    PortName name;       /* but for its queue pair */
} Berth;

/* Those in DUNLIN_RAILS, or else the active ones, fastest and nearest first. If there are none, it
 * says why. */
int survey_ports(struct ibv_device **devices, Berth chosen[PORTS_MAX], Excuse *excuse);
