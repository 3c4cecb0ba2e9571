/* Each link is asked as a job would ask it, short of listening or sending. */
#include "links.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../columns.h"
#include "base/compiler.h"
#include "base/interfaces.h"
#include "link/choice.h"
#include "link/ofi/ofi.h"

/* Seccomp filters refuse the call itself. Yama allows it for a job's ranks up to level 1. */
static const char *cross_memory_state(void)
{
    int word = 0, level = 0;
    struct iovec piece = {&word, sizeof word};
    FILE *yama = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (yama && fscanf(yama, "%1d", &level) != 1)
        level = 0;
    if (yama)
        fclose(yama);
    if (!setting_value(SETTING_CROSS_MEMORY))
        return "without cross-memory attach, by DUNLIN_CROSS_MEMORY";
    if (process_vm_readv(getpid(), &piece, 1, &piece, 1, 0) < 0)
        return "without cross-memory attach, which the kernel refuses";
    return level > 1 ? "without cross-memory attach, which kernel.yama.ptrace_scope forbids"
                     : "with cross-memory attach";
}

static void describe_shm(FILE *row, const LinkChoice *choice)
{
    int file = memfd_create("dunlin-info", MFD_CLOEXEC);
    if (file < 0)
        fprintf(row, "unavailable\tmemfd_create: %m");
    else if (close(file), access("/proc/self/fd", X_OK))
        fprintf(row, "unavailable\t/proc/self/fd: %m");
    else
        fprintf(row, "available\t%s", cross_memory_state());
    (void)choice;
}

static void describe_tcp(FILE *row, const LinkChoice *choice)
{
    Whereabouts offered;
    interfaces_offer(&offered);
    fputs(offered.count ? "available\tat" : "unavailable\tno interface is up and has an address",
          row);
    for (int i = 0; i < offered.count; i++)
        fprintf(row, "%s %s", i ? "," : "", ip_text(offered.addresses[i]).text);
    (void)choice;
}

static bool probe(LinkRoute route, Excuse *answer)
{
    if (route.link == LINK_OFI)
        return ofi_probe((OfiWish){.provider = route.provider}, answer);
#ifdef DUNLIN_HAS_VERBS
    return verbs_probe(answer);
#else
    *answer = (Excuse){"Dunlin was built without libibverbs' headers"};
    return false;
#endif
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

static void describe_verbs(FILE *row, const LinkChoice *choice)
{
    if (choice->adapter_count || setting_value(SETTING_TRANSPORTS))
        describe_fabric(row, choice, LINK_VERBS);
    else
        fputs("unavailable\tthis host has no RDMA adapter", row);
}

static void describe_ofi(FILE *row, const LinkChoice *choice)
{
    describe_fabric(row, choice, LINK_OFI);
}

/* In the order of their bits. */
static const struct {
    const char *name;
    void (*describe)(FILE *row, const LinkChoice *choice);
} links[] = {
    {"shm", describe_shm}, {"tcp", describe_tcp}, {"verbs", describe_verbs}, {"ofi", describe_ofi}};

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
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        fprintf(table.rows, "%s\t", links[i].name);
        if (allowed && !(allowed >> i & 1))
            fputs("unavailable\tDUNLIN_TRANSPORTS leaves it out", table.rows);
        else
            links[i].describe(table.rows, &choice);
        fputc('\n', table.rows);
    }
    puts("\nLinks");
    columns_print(&table, "lll", stdout);
    for (int i = 0; !allowed && i < choice.route_count; i++) {
        const char *provider = choice.routes[i].provider;
        printf("%s %s%s%s%s", i ? ", then" : "  Between hosts, a job tries",
               links[__builtin_ctz(choice.routes[i].link)].name, provider ? " with " : "",
               provider ? provider : "", i + 1 == choice.route_count ? ".\n" : "");
    }
    show_adapters(&choice);
}
