/* Random collectives in a real job: by message and in an area, blocking, started and persistent. */
/* ranks: 1 2 3 5 8 17 */
#include <unistd.h>

#include "base/lock.h"
#include "coll/team.h"
#include "collective_model.h"
#include "job/job.h"

enum { AT_ONCE = 4 };

static Endpoint *endpoint;
static int rank, size;
static uint64_t state = 1;

static Team *make_team(void)
{
    static uint64_t context;
    return team_create(endpoint, context += 16, (PeerMap){.size = size, .stride = 1}, rank, NULL);
}

static Team *make_used_team(void)
{
    Team *team = make_team();
    for (int turn = 0; turn < 17; turn++)
        coll_barrier(team);
    return team;
}

/* Gives a team the area that it would have on crowded or on ample cores, whichever these are. */
static Team *make_team_with_area(bool crowded)
{
    Team *team = make_team();
    SharedName name = {0};
    Area *area = rank ? NULL : area_open(endpoint, team->members, rank, &name);
    coll_bcast(team, buffer_of_bytes(&name, sizeof name), 0);
    area = rank ? area_open(endpoint, team->members, rank, &name) : area;
    CHECK(area);
    coll_barrier(team);
    area_furnish(area, crowded);
    team->area = area;
    team->next_try = UINT64_MAX;
    return team;
}

static void draw(Case *test)
{
    CollKind kind = (CollKind)random_below(&state, COLL_NEIGHBOURS);
    uint64_t scales[] = {1, 2, 8, 8, 64, 1500 / size, 12000 / size, 600000 / size / size};
    case_draw(test, &state, kind, size, scales[random_below(&state, COUNT_OF(scales))], true);
}

static void count_end(void *counter)
{
    --*(int *)counter;
}

/* Started collectives overlap each other and a blocking one. */
static void run_batch(Team *team)
{
    static Case tests[AT_ONCE];
    static Member members[AT_ONCE];
    Plan *plans[AT_ONCE];
    static int running;
    int started = (int)random_below(&state, AT_ONCE);
    bool persistent = !random_below(&state, 4);
    for (int index = 0; index <= started; index++) {
        draw(&tests[index]);
        member_make(&members[index], &tests[index], rank);
    }
    for (int index = 0; index < started; index++) {
        plans[index] = plan_create(team, &members[index].collective, persistent);
        if (!persistent)
            running += !plan_start(plans[index], count_end, &running);
    }
    for (int index = 0; persistent && index < started; index++)
        running += !plan_start(plans[(index + rank) % started], count_end, &running);
    CHECK_EQUAL(coll_run(team, &members[started].collective), COLL_OK);
    CORE_WAIT_UNTIL(endpoint, !running);
    for (int index = 0; index < started; index++) {
        CHECK_EQUAL(plan_result(plans[index]), COLL_OK);
        plan_free(plans[index]);
    }
    for (int index = 0; index <= started; index++)
        member_check_and_free(&members[index], &tests[index], rank);
}

/* A root that runs ahead must not overwrite what a late member has yet to read. */
static void run_ahead(Team *team)
{
    if (rank == size - 1)
        usleep(5000);
    for (uint64_t turn = 0; turn < 40; turn++) {
        uint64_t words[20] = {0}, count = turn % 3 ? turn % 8 + 1 : COUNT_OF(words);
        words[count - 1] = rank ? 0 : turn;
        coll_bcast(team, buffer_of_bytes(words, count * WORD), 0);
        CHECK_EQUAL(words[count - 1], turn);
    }
}

/* The members stay in step after a broadcast whose lengths disagree. */
static void disagree(Team *team, uint64_t sent, uint64_t expected)
{
    static char bytes[300000];
    memset(bytes, rank ? 0 : 1, sizeof bytes);
    CollResult result = coll_bcast(team, buffer_of_bytes(bytes, rank ? expected : sent), 0);
    CHECK_EQUAL(result, !rank ? COLL_OK : sent > expected ? COLL_TRUNCATED : COLL_SHORT);
    CHECK_EQUAL(bytes[0], 1);
    CHECK_EQUAL(bytes[smaller(sent, expected)], !rank);
}

static void exercise(Team *team)
{
    for (int batch = 0; batch < 600 / (size + 4); batch++)
        run_batch(team);
    run_ahead(team);
    if (team->area) {
        disagree(team, 4, 40);
        disagree(team, 40, 4);
        disagree(team, 290000, 100);
        disagree(team, 100, 290000);
        run_batch(team);
    }
    team_free(team);
}

/* Areas come with use, are few, and go to other teams once freed. */
static void bound_areas(void)
{
    Team *teams[20];
    for (size_t index = 0; index < COUNT_OF(teams); index++)
        teams[index] = make_used_team();
    CHECK(teams[0]->area);
    Team *last = teams[COUNT_OF(teams) - 1];
    CHECK(!last->area);
    for (size_t index = 0; index + 1 < COUNT_OF(teams); index++)
        team_free(teams[index]);
    for (int turn = 0; turn < 200; turn++)
        coll_barrier(last);
    CHECK(last->area);
    team_free(last);
}

int main(void)
{
    lock_enter();
    endpoint = core_open();
    rank = job_join()->rank;
    size = job_join()->size;
    Team *by_message = make_team();
    by_message->next_try = UINT64_MAX;
    exercise(by_message);
    if (size > 1) {
        exercise(make_team_with_area(false));
        exercise(make_team_with_area(true));
        bound_areas();
    }
    core_close(endpoint);
    job_leave();
    lock_leave();
    return 0;
}
