/* The tool information interface: the settings are its control variables, and the core's counters
 * its performance variables. Each set is one category. There are no events, and so no sources.
 *
 * Its errors are returned and never raised, so they carry no sentence.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/list.h"
#include "base/settings.h"
#include "core/usage.h"
#include "mpi/bodies.h"
#include "mpi/entry.h"

/* After the core's counters come the bytes by each link. */
enum { COUNTERS = DUNLIN_COUNTERS + LINK_KINDS };

/* A performance variable's handle. Its value is `offset`, plus the counter while it runs. */
typedef struct {
    List link;
    int counter;
    bool running;
    uint64_t offset;
} Meter;

typedef struct {
    List link;
    List meters;
} Meters;

static const struct {
    const char *name, *meaning;
    int cvars, pvars;
} categories[] = {
    {"settings", "The environment variables that Dunlin reads", SETTING_COUNT, 0},
    {"messages", "What this rank has sent, received and waited for", 0, COUNTERS},
};

/* The only enumeration, whose handle is this address. */
static const char *switch_states[] = {"off", "on"};
#define SWITCH_ENUM ((MPI_T_enum)switch_states)

static int users;
static List sessions = {&sessions, &sessions};

/* The caller may pass NULL for any result of a query. */
#define GIVE(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

static int check_index(int index, int count)
{
    return index >= 0 && index < count ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

static int find_index(const char *name, const char *(*name_at)(int), int count, int *index)
{
    for (int i = 0; i < count; i++) {
        if (!strcmp(name, name_at(i))) {
            *index = i;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

static bool list_has(const List *head, const void *wanted)
{
    LIST_FOR_EACH (node, head)
        if (node == wanted)
            return true;
    return false;
}

static void free_session(Meters *session)
{
    LIST_FOR_EACH (node, &session->meters)
        free(node);
    list_remove(&session->link);
    free(session);
}

int check_tool_active(void)
{
    return users ? MPI_SUCCESS : MPI_T_ERR_NOT_INITIALIZED;
}

int mpi_t_init_thread(int required, int *provided)
{
    users++;
    *provided = required;
    return MPI_SUCCESS;
}

int mpi_t_finalize(void)
{
    if (!--users)
        LIST_FOR_EACH (node, &sessions)
            free_session((Meters *)node);
    return MPI_SUCCESS;
}

/* Enumerations */

int mpi_t_enum_get_info(MPI_T_enum enumtype, int *num, char *name, int *name_len)
{
    if (enumtype != SWITCH_ENUM)
        return MPI_T_ERR_INVALID_HANDLE;
    GIVE(num, COUNT_OF(switch_states));
    text_give_sized("switch", name, name_len);
    return MPI_SUCCESS;
}

int mpi_t_enum_get_item(MPI_T_enum enumtype, int index, int *value, char *name, int *name_len)
{
    if (enumtype != SWITCH_ENUM)
        return MPI_T_ERR_INVALID_HANDLE;
    TRY(check_index(index, COUNT_OF(switch_states)));
    GIVE(value, index);
    text_give_sized(switch_states[index], name, name_len);
    return MPI_SUCCESS;
}

/* Control variables. A handle is the address of the setting's row. */

static const char *setting_name(int index)
{
    return settings[index].name;
}

enum { SETTING_TEXT_MAX = 256 };

static bool is_text(SettingId id)
{
    return settings[id].kind != SETTING_SWITCH && settings[id].kind != SETTING_BYTES;
}

static int find_setting(MPI_T_cvar_handle handle, SettingId *id)
{
    for (*id = 0; *id < SETTING_COUNT; ++*id)
        if (handle == (MPI_T_cvar_handle)&settings[*id])
            return MPI_SUCCESS;
    return MPI_T_ERR_INVALID_HANDLE;
}

int mpi_t_cvar_get_num(int *num_cvar)
{
    *num_cvar = SETTING_COUNT;
    return MPI_SUCCESS;
}

int mpi_t_cvar_get_index(const char *name, int *index)
{
    return find_index(name, setting_name, SETTING_COUNT, index);
}

int mpi_t_cvar_get_info(int index, char *name, int *name_len, int *verbosity,
                        MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *scope)
{
    TRY(check_index(index, SETTING_COUNT));
    bool is_switch = settings[index].kind == SETTING_SWITCH;
    text_give_sized(settings[index].name, name, name_len);
    text_give_sized(settings[index].meaning, desc, desc_len);
    GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    GIVE(datatype, is_switch ? MPI_INT : is_text(index) ? MPI_CHAR : MPI_UNSIGNED_LONG_LONG);
    GIVE(enumtype, is_switch ? SWITCH_ENUM : MPI_T_ENUM_NULL);
    GIVE(bind, MPI_T_BIND_NO_OBJECT);
    GIVE(scope, MPI_T_SCOPE_READONLY);
    return MPI_SUCCESS;
}

int mpi_t_cvar_handle_alloc(int index, void *object, MPI_T_cvar_handle *handle, int *count)
{
    (void)object;
    TRY(check_index(index, SETTING_COUNT));
    *handle = (MPI_T_cvar_handle)&settings[index];
    *count = is_text(index) ? SETTING_TEXT_MAX : 1;
    return MPI_SUCCESS;
}

int mpi_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    SettingId id;
    TRY(find_setting(*handle, &id));
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int mpi_t_cvar_read(MPI_T_cvar_handle handle, void *buf)
{
    SettingId id;
    TRY(find_setting(handle, &id));
    TRY(check_pointer(buf, "buf"));
    if (settings[id].kind == SETTING_SWITCH)
        *(int *)buf = (int)setting_value(id);
    else if (is_text(id))
        snprintf(buf, SETTING_TEXT_MAX, "%s", setting_text(id));
    else
        *(unsigned long long *)buf = setting_value(id);
    return MPI_SUCCESS;
}

int mpi_t_cvar_write(MPI_T_cvar_handle handle, const void *buf)
{
    (void)buf;
    SettingId id;
    TRY(find_setting(handle, &id));
    return MPI_T_ERR_CVAR_SET_NEVER;
}

/* Performance variables. A level always runs and cannot be set; a sum starts stopped, at zero. */

static bool is_level(int counter)
{
    return counter == DUNLIN_BYTES_UNRECEIVED;
}

static int class_of(int counter)
{
    bool is_bytes = counter == DUNLIN_BYTES_SENT || counter == DUNLIN_BYTES_STREAMED ||
                    counter == DUNLIN_BYTES_COPIED_DIRECTLY ||
                    (counter >= DUNLIN_GPU_BYTES_BY_IPC && counter <= DUNLIN_GPU_BYTES_COPIED) ||
                    counter >= DUNLIN_COUNTERS;
    if (is_level(counter))
        return MPI_T_PVAR_CLASS_LEVEL;
    return is_bytes ? MPI_T_PVAR_CLASS_AGGREGATE : MPI_T_PVAR_CLASS_COUNTER;
}

static const char *counter_name(int index)
{
    static const char *const of_links[] = LINK_NAMES("link_bytes_");
    return index < DUNLIN_COUNTERS ? dunlin_counter_name(index) : of_links[index - DUNLIN_COUNTERS];
}

static uint64_t counter_value(int index)
{
    return index < DUNLIN_COUNTERS ? core_counter(endpoint, index)
                                   : core_link_bytes(endpoint, link_names[index - DUNLIN_COUNTERS]);
}

int mpi_t_pvar_get_num(int *num_pvar)
{
    *num_pvar = COUNTERS;
    return MPI_SUCCESS;
}

int mpi_t_pvar_get_index(const char *name, int var_class, int *index)
{
    TRY(find_index(name, counter_name, COUNTERS, index));
    return class_of(*index) == var_class ? MPI_SUCCESS : MPI_T_ERR_INVALID_NAME;
}

int mpi_t_pvar_get_info(int index, char *name, int *name_len, int *verbosity, int *var_class,
                        MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *readonly, int *continuous, int *atomic)
{
    TRY(check_index(index, COUNTERS));
    text_give_sized(counter_name(index), name, name_len);
    text_give_sized(dunlin_counter_meaning(index)
                        ?: "Bytes in the matched messages sent by this link",
                    desc, desc_len);
    GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    GIVE(var_class, class_of(index));
    GIVE(datatype, MPI_UNSIGNED_LONG_LONG);
    GIVE(enumtype, MPI_T_ENUM_NULL);
    GIVE(bind, MPI_T_BIND_NO_OBJECT);
    GIVE(readonly, is_level(index));
    GIVE(continuous, is_level(index));
    GIVE(atomic, !is_level(index));
    return MPI_SUCCESS;
}

static int check_session(MPI_T_pvar_session session)
{
    return list_has(&sessions, session) ? MPI_SUCCESS : MPI_T_ERR_INVALID_SESSION;
}

static int check_meter(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    TRY(check_session(session));
    return list_has(&((Meters *)session)->meters, handle) ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int mpi_t_pvar_session_create(MPI_T_pvar_session *session)
{
    Meters *created = allocate(sizeof *created);
    list_init(&created->meters);
    list_append(&sessions, &created->link);
    *session = (MPI_T_pvar_session)created;
    return MPI_SUCCESS;
}

int mpi_t_pvar_session_free(MPI_T_pvar_session *session)
{
    TRY(check_session(*session));
    free_session((Meters *)*session);
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

int mpi_t_pvar_handle_alloc(MPI_T_pvar_session session, int index, void *object,
                            MPI_T_pvar_handle *handle, int *count)
{
    (void)object;
    TRY(check_session(session));
    TRY(check_index(index, COUNTERS));
    Meter *meter = allocate(sizeof *meter);
    *meter = (Meter){.counter = index, .running = is_level(index)};
    list_append(&((Meters *)session)->meters, &meter->link);
    *handle = (MPI_T_pvar_handle)meter;
    *count = 1;
    return MPI_SUCCESS;
}

int mpi_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    TRY(check_meter(session, *handle));
    list_remove(&((Meter *)*handle)->link);
    free(*handle);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

static uint64_t meter_read(const Meter *meter)
{
    return meter->offset + (meter->running && endpoint ? counter_value(meter->counter) : 0);
}

static void meter_write(Meter *meter, uint64_t value)
{
    meter->offset += value - meter_read(meter);
}

typedef enum { METER_START, METER_STOP, METER_RESET } Change;

static int meter_change(Meter *meter, Change change)
{
    if (is_level(meter->counter))
        return change == METER_RESET ? MPI_T_ERR_PVAR_NO_WRITE : MPI_T_ERR_PVAR_NO_STARTSTOP;
    uint64_t value = change == METER_RESET ? 0 : meter_read(meter);
    if (change != METER_RESET)
        meter->running = change == METER_START;
    meter_write(meter, value);
    return MPI_SUCCESS;
}

static int change_meters(MPI_T_pvar_session session, MPI_T_pvar_handle handle, Change change)
{
    if (handle != MPI_T_PVAR_ALL_HANDLES) {
        TRY(check_meter(session, handle));
        return meter_change((Meter *)handle, change);
    }
    TRY(check_session(session));
    LIST_FOR_EACH (node, &((Meters *)session)->meters)
        meter_change((Meter *)node, change);
    return MPI_SUCCESS;
}

int mpi_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_meters(session, handle, METER_START);
}

int mpi_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_meters(session, handle, METER_STOP);
}

int mpi_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_meters(session, handle, METER_RESET);
}

int mpi_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    TRY(check_meter(session, handle));
    TRY(check_pointer(buf, "buf"));
    *(unsigned long long *)buf = meter_read((Meter *)handle);
    return MPI_SUCCESS;
}

int mpi_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    TRY(mpi_t_pvar_read(session, handle, buf));
    return meter_change((Meter *)handle, METER_RESET);
}

int mpi_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
{
    TRY(check_meter(session, handle));
    TRY(check_pointer(buf, "buf"));
    if (is_level(((Meter *)handle)->counter))
        return MPI_T_ERR_PVAR_NO_WRITE;
    meter_write((Meter *)handle, *(const unsigned long long *)buf);
    return MPI_SUCCESS;
}

/* Categories */

static const char *category_name(int index)
{
    return categories[index].name;
}

int mpi_t_category_get_num(int *num_cat)
{
    *num_cat = COUNT_OF(categories);
    return MPI_SUCCESS;
}

int mpi_t_category_get_index(const char *name, int *index)
{
    return find_index(name, category_name, COUNT_OF(categories), index);
}

int mpi_t_category_get_info(int index, char *name, int *name_len, char *desc, int *desc_len,
                            int *num_cvars, int *num_pvars, int *num_categories)
{
    TRY(check_index(index, COUNT_OF(categories)));
    text_give_sized(categories[index].name, name, name_len);
    text_give_sized(categories[index].meaning, desc, desc_len);
    GIVE(num_cvars, categories[index].cvars);
    GIVE(num_pvars, categories[index].pvars);
    GIVE(num_categories, 0);
    return MPI_SUCCESS;
}

static int list_members(int count, int length, int *indices)
{
    for (int i = 0; i < count && i < length; i++)
        indices[i] = i;
    return MPI_SUCCESS;
}

int mpi_t_category_get_cvars(int index, int length, int *indices)
{
    TRY(check_index(index, COUNT_OF(categories)));
    return list_members(categories[index].cvars, length, indices);
}

int mpi_t_category_get_pvars(int index, int length, int *indices)
{
    TRY(check_index(index, COUNT_OF(categories)));
    return list_members(categories[index].pvars, length, indices);
}

/* No category holds events or other categories. */
int mpi_t_category_get_none(int index, int length, int *indices)
{
    TRY(check_index(index, COUNT_OF(categories)));
    return list_members(0, length, indices);
}

int mpi_t_category_get_num_events(int index, int *num_events)
{
    *num_events = 0;
    return check_index(index, COUNT_OF(categories));
}

/* The number of events, of sources, and of changes to the categories. */
int mpi_t_get_zero(int *number)
{
    *number = 0;
    return MPI_SUCCESS;
}

/* With no events or sources, no index, name or handle can be one's. */

int mpi_t_refuse_index(void)
{
    return MPI_T_ERR_INVALID_INDEX;
}

int mpi_t_refuse_name(void)
{
    return MPI_T_ERR_INVALID_NAME;
}

int mpi_t_refuse_handle(void)
{
    return MPI_T_ERR_INVALID_HANDLE;
}
