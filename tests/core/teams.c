/* Random collectives in a real job: by message and in an area, blocking, started and persistent. */
/* ranks: 1 2 3 5 8 17 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

#include "base/lock.h"
#include "coll/team.h"
#include "collective_model.h"
#include "core/endpoint.h"
#include "job/job.h"

enum { AT_ONCE = 4 };

static Endpoint *endpoint;
static int rank, size;
static uint64_t state = 1;
static const Placement *placement;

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

/* Gives a track the area that it would have on crowded or on ample cores, whichever these are. */
static void give_area(Team *team, Track *track, bool crowded)
{
    SharedName name = {};
    Area *area = rank ? NULL : area_open(endpoint, team->members, rank, &name);
    coll_bcast(team, buffer_of_bytes(&name, sizeof name), 0);
    area = rank ? area_open(endpoint, team->members, rank, &name) : area;
    CHECK(area);
    coll_barrier(team);
    area_furnish(area, crowded);
    track->area = area;
}

static Team *make_team_with_areas(bool crowded)
{
    Team *team = make_team();
    give_area(team, &team->started, crowded);
    give_area(team, &team->blocking, crowded);
    return team;
}

static Team *make_team_without_areas(void)
{
    Team *team = make_team();
    team_shape(team);
    team->may_meet = false;
    return team;
}

static void draw(Case *test)
{
    CollKind kind = (CollKind)random_below(&state, COLL_NEIGHBOURS);
    uint64_t scales[] = {1, 2, 8, 8, 64, 1500 / size, 12000 / size, 600000 / size / size};
    case_draw(test, &state, kind, size, scales[random_below(&state, COUNT_OF(scales))], true);
    test->placement = placement;
}

static void mix_words(void *out, const void *a, const void *b, uint64_t bytes)
{
    model_reduce(&(Reducer){.unit = WORD}, out, a, b, bytes);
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
        if (!is_scan(&tests[index]) && random_below(&state, 4))
            tests[index].reducer.kernel = mix_words;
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
        uint64_t words[20] = {}, count = turn % 3 ? turn % 8 + 1 : COUNT_OF(words);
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

static void exercise(Team *team, int effort)
{
    for (int batch = 0; batch < effort / (size + 4); batch++)
        run_batch(team);
    run_ahead(team);
    if (team->blocking.area) {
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
    CHECK(teams[0]->blocking.area);
    Team *last = teams[COUNT_OF(teams) - 1];
    CHECK(!last->blocking.area);
    for (size_t index = 0; index + 1 < COUNT_OF(teams); index++)
        team_free(teams[index]);
    for (int turn = 0; turn < 200; turn++)
        coll_barrier(last);
    CHECK(last->blocking.area);
    team_free(last);
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int count_areas_mapped(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    CHECK(maps);
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += !!strstr(line, "dunlin-area");
    fclose(maps);
    return count;
}

/* Only mappings keep an area alive, so it goes however its members end. */
static void give_areas_back(void)
{
    int descriptors = count_descriptors();
    Team *team = make_used_team();
    CHECK_EQUAL(count_areas_mapped(), 1);
    CHECK_EQUAL(count_descriptors(), descriptors);
    team_free(team);
    CHECK_EQUAL(count_areas_mapped(), 0);
}

/* Pending plans are not polled, whether they wait for their turn or for a message. Rank 0 starts
 * all of its own before the others start any, so it is far ahead when the search for an area ends.
 */
static void start_many(CollKind kind)
{
    enum { MANY = 150 };
    Team *team = make_team();
    Plan *plans[MANY];
    int64_t values[MANY];
    static int running;
    if (rank)
        coll_barrier(team);
    for (int index = 0; index < MANY; index++) {
        values[index] = index;
        Buffer value = buffer_of_bytes(&values[index], sizeof values[index]);
        plans[index] = plan_create(team,
                                   &(Collective){kind, .send.first = value, .receive.first = value,
                                                 .reducer = &coll_sum_int64},
                                   false);
        running += !plan_start(plans[index], count_end, &running);
    }
    if (!rank) {
        CHECK(endpoint->tasks.next == endpoint->tasks.previous);
        coll_barrier(team);
    }
    CORE_WAIT_UNTIL(endpoint, !running);
    for (int index = 0; index < MANY; index++) {
        CHECK_EQUAL(values[index], index * (kind == COLL_SCAN ? rank + 1 : size));
        plan_free(plans[index]);
    }
    CHECK_EQUAL(!!team->started.area, kind != COLL_SCAN);
    team_free(team);
}

static Region *doomed[2];

/* Stands for a thread that frees the datatypes while a blocking collective waits. */
static bool let_go(Task *task)
{
    for (int side = 0; side < 2; side++) {
        Region *region = doomed[side];
        if (region->layout)
            layout_release(region->layout);
        region->layout = NULL;
    }
    core_stop_task(endpoint, task);
    list_init(&task->link);
    return true;
}

static void lose_layouts(Team *team)
{
    for (int turn = 0; turn < 12; turn++) {
        Case test;
        Member member;
        case_draw(&test, &state, COLL_ALLTOALL, size, 40, true);
        member_make(&member, &test, rank);
        Task other_thread = {.advance = let_go};
        doomed[0] = &member.send;
        doomed[1] = &member.receive;
        core_start_task(endpoint, &other_thread);
        CHECK_EQUAL(coll_run(team, &member.collective), COLL_OK);
        CORE_WAIT_UNTIL(endpoint, list_is_empty(&other_thread.link));
        member_check_and_free(&member, &test, rank);
    }
    team_free(team);
}

static void exercise_made_up_hosts(void)
{
    Placement made_up;
    placement_draw(&made_up, &state, size);
    placement = &made_up;
    Team *team = make_team_without_areas();
    hosts_release(team->shape.hosts);
    team->shape.hosts = hosts_create(made_up.names, size);
    team->shape.crowded = false;
    exercise(team, 150);
    placement = NULL;
}

int main(void)
{
    mallopt(M_PERTURB, 1); /* spoils freed memory */
    lock_enter();
    /* Ranks that judge their cores differently still choose the same algorithms. */
    if (job_join()->rank == 1)
        ((Job *)job_join())->crowding = job_join()->crowding ? 0 : 2;
    endpoint = core_open();
    rank = job_join()->rank;
    size = job_join()->size;
    Placement real = {};
    for (int peer = 0; peer < size; peer++)
        real.names[peer] = core_peer_host(endpoint, peer);
    placement_list(&real, size);
    placement = &real;
    exercise(make_team_without_areas(), real.count == size ? 150 : 300);
    placement = NULL;
    if (real.count == 1 && size > 1) {
        for (int turn = 0; turn < 3; turn++)
            exercise_made_up_hosts();
        exercise(make_team_with_areas(false), 350);
        exercise(make_team_with_areas(true), 350);
        lose_layouts(make_team_without_areas());
        lose_layouts(make_team_with_areas(false));
        start_many(COLL_ALLREDUCE);
        start_many(COLL_SCAN);
        give_areas_back();
        bound_areas();
    }
    core_close(endpoint);
    job_leave();
    lock_leave();
    return 0;
}
