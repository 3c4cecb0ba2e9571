/* Records of characters followed by a 64-bit integer pack to external32 as unpadded big-endian
   bytes, and unpack to the original values. */
/* ranks: 1 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "support/report.h"

enum { N = 7, TEXT = 8, REC = TEXT + 8 };
struct rec {
    char text[TEXT];
    uint64_t id;
};

int main(int argc, char **argv)
{
    int me, np;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    struct rec a[N], b[N];
    unsigned char wire[N * REC];
    MPI_Datatype part[2] = {MPI_DATATYPE_NULL, MPI_UINT64_T}, t;
    MPI_Aint size, pos = 0;
    MPI_Type_contiguous(TEXT, MPI_CHAR, &part[0]);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, TEXT}, part, &t);
    MPI_Type_commit(&t);
    memset(b, 0, sizeof b);
    for (int k = 0; k < N; k++) {
        for (int i = 0; i < TEXT; i++)
            a[k].text[i] = 'a' + k + i;
        a[k].id = 0x0102030405060708u * (k + 1);
    }
    MPI_Pack_external_size("external32", N, t, &size);
    CHECK(size == N * REC, "external size %ld, want %d", (long)size, N * REC);
    MPI_Pack_external("external32", a, N, t, wire, size, &pos);
    for (int i = 0; i < N * REC; i++) {
        int k = i / REC, j = i % REC;
        unsigned char want =
            j < TEXT ? (unsigned char)a[k].text[j] : (unsigned char)(a[k].id >> 8 * (REC - 1 - j));
        CHECK(wire[i] == want, "packed byte %d is %02x, want %02x", i, wire[i], want);
    }
    pos = 0;
    MPI_Unpack_external("external32", wire, size, &pos, b, N, t);
    CHECK(pos == size && !memcmp(a, b, sizeof a), "unpacked records differ (position %ld)",
          (long)pos);
    MPI_Type_free(&t);
    MPI_Type_free(&part[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        puts("ok");
    return 0;
}
