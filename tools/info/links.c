/* Each link is asked as a job would ask it, short of listening or sending. */
#include "links.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../columns.h"
#include "base/interfaces.h"
#include "base/system_text.h"
#include "link/choice.h"
#include "link/ofi/ofi.h"

/* Seccomp filters refuse the call itself. Yama allows it for a job's ranks up to level 1. */
static const char *cross_memory_state(void)
{
    int word = 0, level = atoi(system_line("/proc/sys/kernel/yama/ptrace_scope").text);
    struct iovec piece = {&word, sizeof word};
    if (!setting_value(SETTING_CROSS_MEMORY))
        return "without cross-memory attach, by DUNLIN_CROSS_MEMORY";
    if (process_vm_readv(getpid(), &piece, 1, &piece, 1, 0) < 0)
        return "without cross-memory attach, which the kernel refuses";
    return level > 1 ? "without cross-memory attach, which kernel.yama.ptrace_scope forbids"
                     : "with cross-memory attach";
}

static void describe_shm(FILE *row)
{
    int file = memfd_create("dunlin-info", MFD_CLOEXEC);
    if (file < 0)
        fprintf(row, "unavailable\tmemfd_create: %m");
    else if (close(file), access("/proc/self/fd", X_OK))
        fprintf(row, "unavailable\t/proc/self/fd: %m");
    else
        fprintf(row, "available\t%s", cross_memory_state());
}

static void describe_tcp(FILE *row)
{
    Whereabouts offered;
    interfaces_offer(&offered);
    fputs(offered.count ? "available\tat" : "unavailable\tno interface is up and has an address",
          row);
    for (int i = 0; i < offered.count; i++)
        fprintf(row, "%s %s", i ? "," : "", ip_text(offered.addresses[i]).text);
}

static bool probe(LinkRoute route, Excuse *answer)
{
    return route.link == LINK_OFI ? ofi_probe((OfiWish){.provider = route.provider}, answer)
                                  : verbs_probe(answer);
}

/* A link that DUNLIN_TRANSPORTS names needs no route. Of several failures, the first tells most. */
static void describe_fabric(FILE *row, const LinkChoice *choice, Link link)
{
    bool is_named = setting_value(SETTING_TRANSPORTS), works = false;
    Excuse first = {""}, answer;
    for (int i = 0; i < choice->route_count && !works; i++)
        if (choice->routes[i].link == link && !(works = probe(choice->routes[i], &answer)) &&
            !*first.text)
            first = answer;
    bool is_asked_for = works || is_named;
    if (!works && (is_named || !*first.text))
        works = probe((LinkRoute){link, nullptr}, &answer);
    if (!works)
        fprintf(row, "unavailable\t%s", *first.text ? first.text : answer.text);
    else if (is_asked_for)
        fprintf(row, "available\t%s", answer.text);
    else
        fprintf(row, "on request\t%s; only DUNLIN_TRANSPORTS chooses it", answer.text);
}

static void describe_link(FILE *row, const LinkChoice *choice, Link link)
{
    if (link == LINK_SHM)
        describe_shm(row);
    else if (link == LINK_TCP)
        describe_tcp(row);
    else if (link == LINK_VERBS && !choice->adapter_count && !setting_value(SETTING_TRANSPORTS))
        fputs("unavailable\tthis host has no RDMA adapter", row);
    else
        describe_fabric(row, choice, link);
}

static void show_adapters(const LinkChoice *choice)
{
    Columns table;
    columns_open(&table);
    for (int i = 0; i < choice->adapter_count; i++) {
        const char *drawback = choice->adapters[i].drawback;
        fprintf(table.rows, "%s\t%s\t%s%s\n", choice->adapters[i].name, choice->adapters[i].kind,
                drawback ? "not used unasked: " : "", drawback ? drawback : "");
    }
    fputs(choice->adapter_count ? "\nAdapters\n" : "", stdout);
    columns_print(&table, "lll", stdout);
}

void links_show(const char *sysfs)
{
    LinkChoice choice = choice_make(sysfs);
    uint64_t allowed = setting_value(SETTING_TRANSPORTS);
    Columns table;
    columns_open(&table);
    for (int i = 0; i < LINK_KINDS; i++) {
        fprintf(table.rows, "%s\t", link_names[i]);
        if (allowed && !(allowed >> i & 1))
            fputs("unavailable\tDUNLIN_TRANSPORTS leaves it out", table.rows);
        else
            describe_link(table.rows, &choice, 1 << i);
        fputc('\n', table.rows);
    }
    puts("\nLinks");
    columns_print(&table, "lll", stdout);
    for (int i = 0; !allowed && i < choice.route_count; i++) {
        const char *provider = choice.routes[i].provider;
        printf("%s %s%s%s%s", i ? ", then" : "  Between hosts, a job tries",
               link_names[__builtin_ctz(choice.routes[i].link)], provider ? " with " : "",
               provider ? provider : "", i + 1 == choice.route_count ? ".\n" : "");
    }
    show_adapters(&choice);
}
