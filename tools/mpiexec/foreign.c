/* A script written for Open MPI, MPICH or Intel MPI should run as it is. Flags that only tune those
 * libraries are passed over; one that decides where ranks or their streams go never is.
 */
#include "foreign.h"

#include "text.h"

static const char tuning[] = "Dunlin tunes itself; DUNLIN_TRANSPORTS and DUNLIN_RAILS choose links";
static const char reporting[] = "mpiexec has no such report";

static const ForeignFlag flags[] = {
    {"bynode", 0, FOREIGN_SYNONYM, "map-by", "node"},
    {"bycore", 0, FOREIGN_SYNONYM, "map-by", "core"},
    {"byslot", 0, FOREIGN_SYNONYM, "map-by", "slot"},
    {"npersocket", 1, FOREIGN_SYNONYM, "map-by", "ppr:%s:socket"},
    {"pernode", 0, FOREIGN_SYNONYM, "ppn", "1"},
    {"bind-to-core", 0, FOREIGN_SYNONYM, "bind-to", "core"},
    {"bind-to-socket", 0, FOREIGN_SYNONYM, "bind-to", "socket"},
    {"print-rank-map display-map", 0, FOREIGN_SYNONYM, "report-bindings", NULL},

    {"oversubscribe allow-run-as-root genvall envall", 0, FOREIGN_NEEDLESS, NULL, NULL},
    {"q quiet silent-abort noprefix disable-x disable-hostname-propagation", 0, FOREIGN_NEEDLESS,
     NULL, NULL},
    {"prefix rmk demux topolib localhost", 1, FOREIGN_NEEDLESS, NULL, NULL},

    {"mca gmca prtemca pmixmca", 2, FOREIGN_IGNORED, tuning, NULL},
    {"tune am", 1, FOREIGN_IGNORED, tuning, NULL},
    {"rank-by", 1, FOREIGN_IGNORED, "ranks are numbered in the order of --map-by", NULL},
    {"iface", 1, FOREIGN_IGNORED, "DUNLIN_RAILS names the interfaces to use", NULL},
    {"membind", 1, FOREIGN_IGNORED, "start the program through numactl to bind its memory", NULL},
    {"genvlist envlist", 1, FOREIGN_IGNORED, "ranks inherit the whole environment", NULL},
    {"verbose prot print-all-exitcodes display-allocation", 0, FOREIGN_IGNORED, reporting, NULL},
    {"display", 1, FOREIGN_IGNORED, reporting, NULL},
    {"timestamp-output prepend-timestamp", 0, FOREIGN_IGNORED, "lines get no time", NULL},

    {"genvnone envnone", 0, FOREIGN_REFUSED,
     "ranks inherit the whole environment; unset with env -u", NULL},
    {"configfile app", 0, FOREIGN_REFUSED,
     "put the file's lines on the command line, parted by \":\"", NULL},
    {"rankfile rf rankmap", 0, FOREIGN_REFUSED, "place ranks with -hosts and --map-by", NULL},
    {"cpu-set cpu-list cpu-bind", 0, FOREIGN_REFUSED, "start mpiexec through taskset -c LIST",
     NULL},
    {"cpus-per-proc cpus-per-rank", 0, FOREIGN_REFUSED, "use --map-by slot:PE=COUNT", NULL},
    {"nolocal skip-launch-node", 0, FOREIGN_REFUSED, "leave this host out of -hosts", NULL},
    {"outfile-pattern errfile-pattern output-filename output", 0, FOREIGN_REFUSED,
     "start the program as sh -c 'exec PROGRAM > out.$DUNLIN_RANK'", NULL},
    {"prepend-pattern", 0, FOREIGN_REFUSED, "-l starts each line with its rank", NULL},
    {"merge-stderr-to-stdout", 0, FOREIGN_REFUSED, "end the command with 2>&1", NULL},
    {"stdin s", 0, FOREIGN_REFUSED, "standard input goes to rank 0", NULL},
    {"disable-auto-cleanup enable-recovery", 0, FOREIGN_REFUSED,
     "a failed rank always ends its job", NULL},
};

const ForeignFlag *foreign_find(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (text_is_one_of(name, length, flags[i].names))
            return &flags[i];
    return NULL;
}
