/* A followed request gets a class of its own, which tells the followers and then defers to the
 * class that it had. Other requests pay nothing.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "base/lock.h"
#include "fortran/support.h"
#include "mpi/request.h"

typedef struct {
    RequestClass class;
    const RequestClass *original;
    Follower *followers;
} Followed;

static Followed *followed_of(const Request *request)
{
    return CONTAINER_OF(request->class, Followed, class);
}

static int start(Request *request)
{
    const Followed *followed = followed_of(request);
    for (Follower *each = followed->followers; each; each = each->next)
        each->starting(each);
    return followed->original->start(request);
}

static int report(Request *request, MPI_Status *status)
{
    const Followed *followed = followed_of(request);
    for (Follower *each = followed->followers; each; each = each->next)
        each->ended(each);
    return followed->original->report ? followed->original->report(request, status) : MPI_SUCCESS;
}

static int destroy(Request *request)
{
    Followed *followed = followed_of(request);
    request->class = followed->original;
    int error = request->class->destroy ? request->class->destroy(request) : MPI_SUCCESS;
    for (Follower *each = followed->followers, *next; each; each = next) {
        next = each->next;
        each->released(each);
    }
    free(followed);
    return error;
}

static void add_follower(Request *request, Follower *follower)
{
    const RequestClass *class = request->class;
    if (class->destroy != destroy) {
        Followed *followed = allocate(sizeof *followed);
        *followed = (Followed){*class, class, NULL};
        followed->class.start = class->start ? start : NULL;
        followed->class.report = report;
        followed->class.destroy = destroy;
        request->class = &followed->class;
    }
    follower->next = followed_of(request)->followers;
    followed_of(request)->followers = follower;
}

void MPIR_Fortran_follow(MPI_Request handle, Follower *follower)
{
    lock_enter();
    Request *request = handle_find_added(KIND_REQUEST, HANDLE_VALUE(handle));
    if (request && request->class) {
        add_follower(request, follower);
    } else { /* it finished at once */
        follower->ended(follower);
        follower->released(follower);
    }
    lock_leave();
}
