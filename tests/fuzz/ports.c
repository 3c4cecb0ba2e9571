/* Names of ports. Closing one reads its name as connecting does, but calls no address. */
/* links: mpi */
#include <mpi.h>

#include "fuzz/support/fuzz.h"

static void run(Input *input)
{
    int started, class;
    MPI_Initialized(&started);
    if (!started) {
        MPI_Init(NULL, NULL);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    }
    char *name = take_text(input, '\0');
    MPI_Error_class(MPI_Close_port(name), &class);
    REQUIRE(class == MPI_ERR_PORT);
    free(name);
}

static const char *const samples[] = {
    "dunlin:0123456789abcdef0123456789abcdef:00000000000000ff:50000:127.0.0.1",
    " dunlin:0123456789abcdef0123456789abcdef:0123456789abcdef:1:::1,127.0.0.2,127.0.0.3,::1,"
    "127.0.0.4,127.0.0.5,127.0.0.6,127.0.0.7\r\n",
    NULL};

const Fuzzer fuzzer = {run, .samples = samples, .quick_runs = 3000};
