/* Loading hwloc and its discovery take longer than all the rest of a small job's start, so it is
 * opened only when asked, and without its plugins, which probe for devices.
 */
#include "topology.h"

#include <dlfcn.h>
#include <hwloc.h>
#include <stdlib.h>

#include "base/cpu_set.h"
#include "base/fatal.h"

#define HWLOC(library, name) ((typeof(hwloc_##name) *)dlsym(library, "hwloc_" #name))

static Processor *add_processor(Topology *topology, int number)
{
    Processor *processor = &topology->processors[topology->count++];
    *processor = (Processor){number, {[LEVEL_THREAD] = number, [LEVEL_CORE] = -1 - number}};
    return processor;
}

Topology topology_flat(void)
{
    CpuSet allowed = cpu_set_allowed(0);
    int count = cpu_set_count(&allowed);
    Topology topology = {.processors = allocate_zeroed((size_t)count, sizeof(Processor))};
    for (int number = 0; topology.count < count; number++)
        if (cpu_set_has(&allowed, number))
            add_processor(&topology, number);
    return topology;
}

static void record_ancestors(Processor *processor, hwloc_obj_t object)
{
    static const struct {
        hwloc_obj_type_t type;
        Level level;
    } levels[] = {{HWLOC_OBJ_CORE, LEVEL_CORE},
                  {HWLOC_OBJ_L2CACHE, LEVEL_L2},
                  {HWLOC_OBJ_L3CACHE, LEVEL_L3},
                  {HWLOC_OBJ_PACKAGE, LEVEL_PACKAGE}};
    for (; object; object = object->parent) {
        for (size_t i = 0; i < COUNT_OF(levels); i++)
            if (object->type == levels[i].type)
                processor->inside[levels[i].level] = 1 + (int)object->logical_index;
        if (object->memory_first_child && !processor->inside[LEVEL_NUMA])
            processor->inside[LEVEL_NUMA] = 1 + (int)object->memory_first_child->logical_index;
    }
}

static Topology read_processors(void *library, hwloc_topology_t machine)
{
    CpuSet allowed = cpu_set_allowed(0);
    Topology topology = {.imagined = !HWLOC(library, topology_is_thissystem)(machine)};
    int depth = HWLOC(library, get_type_depth)(machine, HWLOC_OBJ_PU);
    unsigned count = HWLOC(library, get_nbobjs_by_depth)(machine, depth);
    topology.processors = allocate_zeroed(count, sizeof(Processor));
    hwloc_obj_t unit = HWLOC(library, get_obj_by_depth)(machine, depth, 0);
    for (; unit; unit = unit->next_cousin)
        if (topology.imagined || cpu_set_has(&allowed, unit->os_index))
            record_ancestors(add_processor(&topology, (int)unit->os_index), unit);
    return topology;
}

Topology topology_discover(void)
{
    /* The ranks' environment was copied earlier. hwloc's x86 part would visit every processor. */
    setenv("HWLOC_PLUGINS_PATH", "", true);
    if (!topology_is_given())
        setenv("HWLOC_COMPONENTS", "-x86", false);
    Topology topology = {};
    hwloc_topology_t machine;
    void *library = dlopen("libhwloc.so.15", RTLD_LAZY);
    if (library && HWLOC(library, topology_init)(&machine) == 0) {
        if (HWLOC(library, topology_load)(machine) == 0)
            topology = read_processors(library, machine);
        HWLOC(library, topology_destroy)(machine);
    }
    if (topology.count)
        return topology;
    free(topology.processors);
    return topology_flat();
}

bool topology_is_given(void)
{
    return getenv("HWLOC_SYNTHETIC") || getenv("HWLOC_XMLFILE");
}
