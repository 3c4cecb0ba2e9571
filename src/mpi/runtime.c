/* Counts the users of MPI in this process, and sees it out of the job.
 *
 * A process departs once: it meets all the others, so that none still needs its memory or its
 * answers, and tells the launcher. That happens in MPI_Finalize if no session is open, and
 * otherwise at exit, because a finalised session may be followed by another.
 */
#include "mpi/runtime.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/lock.h"
#include "job/job.h"
#include "mpi/comm.h"
#include "mpi/report.h"
#include "mpi/request.h"
#include "mpi/witness.h"

Endpoint *endpoint;
int runtime_users;
bool runtime_departed;

static struct {
    void (**each)(void);
    int count;
} stops;

static pid_t member;

bool runtime_is_inherited(void)
{
    return getpid() != member;
}

void runtime_on_stop(void (*stop)(void))
{
    for (int i = 0; i < stops.count; i++)
        if (stops.each[i] == stop)
            return;
    stops.each = reallocate(stops.each, stops.count + 1, sizeof *stops.each);
    stops.each[stops.count++] = stop;
}

void runtime_depart(void)
{
    if (runtime_departed)
        return;
    runtime_departed = true;
    const Job *job = job_join();
    Team *all = team_create(endpoint, context_derive(job->id, JOB_CONTEXT_DEPARTURE),
                            (PeerMap){job->size, 0, 1, NULL}, job->rank, NULL);
    report_conclude(all);
    team_free(all);
    core_depart(endpoint);
    job_leave();
}

/* A process that fails, or never finalised, must not wait for others who may be waiting for it. */
static void depart_at_exit(int status, void *unused)
{
    (void)unused;
    if (runtime_is_inherited() || (status && !runtime_departed))
        return;
    lock_enter();
    if (!runtime_is_active()) {
        runtime_depart();
        core_stop_threads(endpoint); /* or Valgrind reports their memory as lost */
    }
    lock_leave();
}

void runtime_enter(void)
{
    if (!endpoint) {
        endpoint = core_open();
        witness_start();
        report_begin();
        member = getpid();
        on_exit(depart_at_exit, NULL);
    }
    runtime_users++;
}

/* Nothing waits between the last look at the count and its change, so of two threads that leave
 * together one knows that it is the last. */
void runtime_leave(const Session *session)
{
    send_buffers_finish(session);
    request_finish_session(session);
    core_flush(endpoint);
    while (runtime_users == 1 && stops.count) {
        stops.each[--stops.count]();
        core_flush(endpoint);
    }
    runtime_users--;
}
