/* The life of a world, each message of which names it in the field `world`:
 *
 *   orders                                reports
 *   prepare   find the programs           ready     done, or why not
 *   go        start the ranks             ready     likewise
 *   cancel    forget or kill them         waiting   a rank here has entered the barrier
 *   release   all are in the barrier      arrived   all here have, with what they have put
 *   reply     to a rank's request         request   a rank's, which this host cannot answer
 *                                         absent    a rank here has ended
 *                                         ended     all here have
 * And the life of the job:
 *
 *   signal    pass it on to the ranks     failure   what ends the job
 *   halt      the job has failed          status    a rank's, which does not end it
 *   dismiss   all worlds have ended       unstarted these hosts have no agent
 * And when it does not move:
 *
 *   survey    say what the ranks do       surveyed  that
 *                                         resting   all ranks here wait, with nothing in flight
 *                                         curious   the user asks for a picture
 */
#include "messages.h"

#include "accounts.h"
#include "hangs.h"
#include "head.h"
#include "plan.h"
#include "server.h"
#include "supervisor.h"

void messages_handle(const Message *message)
{
    static const struct {
        const char *name;
        void (*handle)(const Message *message);
    } handlers[] = {
        {"prepare", plan_on_prepare},       {"go", plan_on_go},
        {"cancel", plan_on_cancel},         {"release", server_on_release},
        {"reply", server_on_reply},         {"signal", supervisor_on_signal},
        {"halt", supervisor_on_halt},       {"dismiss", supervisor_on_dismiss},
        {"failure", supervisor_on_failure}, {"status", supervisor_on_status},
        {"unstarted", head_on_unstarted},   {"survey", accounts_on_survey},
        {"surveyed", hangs_on_surveyed},    {"resting", hangs_on_resting},
        {"curious", hangs_on_curious},
    };
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (wire_field_is(message->line, "cmd", handlers[i].name)) {
            handlers[i].handle(message);
            return;
        }
    }
    head_on_report(message);
}
