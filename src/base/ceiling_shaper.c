/* The limit that a token bucket puts on an interface. Only netlink tells of it. */
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/ceiling.h"

static struct rtattr *find_attribute(struct rtattr *attribute, int length, int type)
{
    for (; RTA_OK(attribute, length); attribute = RTA_NEXT(attribute, length))
        if ((attribute->rta_type & NLA_TYPE_MASK) == type)
            return attribute;
    return NULL;
}

/* In bytes a second, or 0 if this is not the interface's outermost queue or has no bucket. */
static uint64_t rate_of_queue(struct nlmsghdr *message, int interface)
{
    struct tcmsg *queue = NLMSG_DATA(message);
    struct rtattr *kind = find_attribute(TCA_RTA(queue), TCA_PAYLOAD(message), TCA_KIND);
    struct rtattr *options = find_attribute(TCA_RTA(queue), TCA_PAYLOAD(message), TCA_OPTIONS);
    if (queue->tcm_ifindex != interface || queue->tcm_parent != TC_H_ROOT || !kind || !options ||
        strcmp(RTA_DATA(kind), "tbf") != 0)
        return 0;
    struct rtattr *wide = find_attribute(RTA_DATA(options), RTA_PAYLOAD(options), TCA_TBF_RATE64);
    struct rtattr *plain = find_attribute(RTA_DATA(options), RTA_PAYLOAD(options), TCA_TBF_PARMS);
    uint64_t rate = plain ? ((struct tc_tbf_qopt *)RTA_DATA(plain))->rate.rate : 0;
    if (wide)
        memcpy(&rate, RTA_DATA(wide), sizeof rate);
    return rate;
}

double ceiling_of_shaper(const char *interface)
{
    struct {
        struct nlmsghdr header;
        struct tcmsg body;
    } request = {.header = {sizeof request, RTM_GETQDISC, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}};
    int index = (int)if_nametoindex(interface);
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (kernel < 0)
        return 0;
    uint64_t rate = 0;
    bool has_more = send(kernel, &request, sizeof request, 0) > 0;
    while (has_more && !rate) {
        struct nlmsghdr replies[2048], *message = replies;
        ssize_t length = recv(kernel, replies, sizeof replies, 0);
        has_more = length > 0;
        for (; has_more && NLMSG_OK(message, length); message = NLMSG_NEXT(message, length)) {
            has_more = message->nlmsg_type == RTM_NEWQDISC;
            rate = has_more && !rate ? rate_of_queue(message, index) : rate;
        }
    }
    close(kernel);
    return (double)rate / 1e6;
}
