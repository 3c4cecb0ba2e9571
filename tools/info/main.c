/* dunlin-info shows what this host offers a job: links, rails with their ceilings, and settings. It
 * asks the code that a job would run, and sends nothing.
 */
#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../columns.h"
#include "base/ceiling.h"
#include "base/settings.h"
#include "job/cores.h"
#include "links.h"

static const char usage[] =
    "Usage: dunlin-info [--sysfs FOLDER]\n"
    "Shows this host's links, rails and ceilings, and every setting of Dunlin.\n"
    "\n"
    "  --sysfs FOLDER  read the ports from a copy of /sys\n"
    "  --help, --version\n";

static Figure rate_or_blank(double rate)
{
    return rate ? figure_of(rate) : (Figure){"-"};
}

static void describe_port(FILE *rows, const Ports *ports, int index)
{
    const Port *port = &ports->at[index];
    double ceiling = ports_ceiling(ports, (PortSet)1 << index);
    fputs(port->name, rows);
    if (port->kind == PORT_RDMA && *port->interface)
        fprintf(rows, " (%s)", port->interface);
    if (*port->fault) {
        fprintf(rows, "\tunavailable: %s\n", port->fault);
        return;
    }
    fprintf(rows, "\t%s\t%s\t%s\t%s\t%s\t%s\n", port->link, rate_or_blank(port->link_rate).text,
            port->slot.rate ? port->slot.text : "-", rate_or_blank(port->slot.rate).text,
            rate_or_blank(ceiling).text,
            ceiling < port->link_rate ? "the slot is the bottleneck" : "");
}

static void show_rails(const Ports *ports)
{
    Columns table;
    columns_open(&table);
    fputs("Name\tLink\tMB/s\tPCIe slot\tMB/s\tCeiling\n", table.rows);
    for (int index = 0; index < ports->count; index++)
        describe_port(table.rows, ports, index);
    puts("\nRails");
    columns_print(&table, "llrlrrl", stdout);

    PortSet best = ports_best(ports);
    double ceiling = ports_ceiling(ports, best), links = ports_link_rate(ports, best);
    if (!ceiling || __builtin_popcountll(best) < 2)
        return;
    fputs("  Together,", stdout);
    for (int index = 0; index < ports->count; index++)
        if (best >> index & 1)
            printf(" %s%s", index > __builtin_ctzll(best) ? "+ " : "", ports->at[index].name);
    printf(" carry %s MB/s each way", figure_of(ceiling).text);
    if (ceiling < links)
        printf("; in wider slots they would carry %s", figure_of(links).text);
    puts(".");
}

static void show_settings(void)
{
    Columns table;
    columns_open(&table);
    fputs("Name\tDefault\tSet to\tMeaning\n", table.rows);
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const Setting *setting = &settings[id];
        const char *text = setting_text(id);
        fprintf(table.rows, "%s\t%s\t", setting->name,
                *setting->fallback ? setting->fallback : "-");
        for (const char *at = text == setting->fallback ? "-" : text; *at; at++)
            fputc((unsigned char)*at < ' ' ? ' ' : *at, table.rows);
        fprintf(table.rows, "\t%s\n", setting->meaning);
    }
    puts("\nSettings");
    columns_print(&table, "llll", stdout);
}

int main(int count, char **arguments)
{
    const char *sysfs = "/sys";
    for (int i = 1; i < count; i++) {
        if (!strcmp(arguments[i], "--help") || !strcmp(arguments[i], "-h"))
            return fputs(usage, stdout) < 0;
        if (!strcmp(arguments[i], "--version"))
            return puts("dunlin-info (Dunlin) " DUNLIN_VERSION) < 0;
        if (strcmp(arguments[i], "--sysfs") != 0)
            errx(2, "\"%s\" is no option; see --help", arguments[i]);
        if (!(sysfs = arguments[++i]))
            errx(2, "--sysfs needs a folder");
        if (access(sysfs, R_OK | X_OK))
            err(2, "--sysfs %s", sysfs);
    }
    settings_check(true);

    static Ports ports;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    ports_list(sysfs, &ports);
    printf("Dunlin " DUNLIN_VERSION " on %s, with %d usable cores\n", host, cores_usable(0));
    links_show(sysfs);
    show_rails(&ports);
    show_settings();
    return fflush(stdout) != 0;
}
