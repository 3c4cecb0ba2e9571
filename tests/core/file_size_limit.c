/* Under `ulimit -f`, shared memory can be made and given back without end, on few descriptors. */
/* ranks: 1 */
#include <errno.h>
#include <sys/resource.h>

#include "memory/shared.h"
#include "support/check.h"

enum { LIMIT = 4 << 20, LENGTH = 1 << 20 };

int main(void)
{
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, LIMIT}));
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}));
    SharedName first, name;
    int *kept = shared_create(LENGTH, &first);
    CHECK(kept);
    *kept = 7;
    for (int i = 0; i < 400; i++) {
        int *memory = shared_create(LENGTH, &name);
        CHECK(memory && !*memory && name.offset != first.offset);
        *memory = 1;
        shared_destroy(memory, &name);
    }
    int *again = shared_attach(&first);
    CHECK(again && *again == 7);
    CHECK(!shared_create(LIMIT + 1, &name) && errno == EFBIG);
    return 0;
}
