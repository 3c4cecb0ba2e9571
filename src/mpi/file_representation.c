/* Data representations: how basic elements look in a file, and converting a payload to and from
 * that. The program's functions are called with the library's lock let go, as they may run on a
 * lane's thread and take locks of their own.
 */
#include <stdckdint.h>

#include "base/fatal.h"
#include "mpi/bodies.h"
#include "mpi/file.h"

/* Both are NULL if memory is to be moved as it is. */
typedef struct {
    MPI_Datarep_conversion_function *narrow;
    MPI_Datarep_conversion_function_c *wide;
} Converter;

struct Representation {
    const char *name;
    Converter read, write;
    MPI_Datarep_extent_function *extent; /* NULL unless the program registered it */
    void *state;
    const Representation *next;
};

static const Representation external32 = {.name = "external32"};
static const Representation internal = {.name = "internal", .next = &external32};
const Representation native_representation = {.name = "native", .next = &internal};

/* The program's own come first, and last as long as the process. */
static const Representation *representations = &native_representation;

static const Representation *find(const char *name)
{
    const Representation *found = representations;
    while (found && strcmp(found->name, name) != 0)
        found = found->next;
    return found;
}

int representation_find(const char *name, const Representation **representation)
{
    *representation = find(name);
    if (!*representation)
        return fail(MPI_ERR_UNSUPPORTED_DATAREP, "no data representation is called '%s'", name);
    return MPI_SUCCESS;
}

const char *representation_name(const Representation *representation)
{
    return representation->name;
}

static int register_representation(const char *name, Converter read, Converter write,
                                   MPI_Datarep_extent_function *extent, void *state)
{
    if (!*name || strlen(name) >= MPI_MAX_DATAREP_STRING)
        return fail(MPI_ERR_ARG, "the name '%s' does not have 1 to %d characters", name,
                    MPI_MAX_DATAREP_STRING - 1);
    if (!extent)
        return fail(MPI_ERR_ARG, "the extent function is NULL");
    if (find(name))
        return fail(MPI_ERR_DUP_DATAREP, "there is already a data representation '%s'", name);
    Representation *added = allocate(sizeof *added);
    *added = (Representation){copy_text(name), read, write, extent, state, representations};
    representations = added;
    return MPI_SUCCESS;
}

int mpi_register_datarep(const char *datarep, MPI_Datarep_conversion_function *read,
                         MPI_Datarep_conversion_function *write,
                         MPI_Datarep_extent_function *extent, void *extra_state)
{
    return register_representation(datarep, (Converter){.narrow = read},
                                   (Converter){.narrow = write}, extent, extra_state);
}

int mpi_register_datarep_c(const char *datarep, MPI_Datarep_conversion_function_c *read,
                           MPI_Datarep_conversion_function_c *write,
                           MPI_Datarep_extent_function *extent, void *extra_state)
{
    return register_representation(datarep, (Converter){.wide = read}, (Converter){.wide = write},
                                   extent, extra_state);
}

static int ask_extent(Datatype *basic, void *state, MPI_Count *extent)
{
    const Representation *representation = state;
    MPI_Aint answer = 0;
    int error =
        UNLOCKED(representation->extent(datatype_to_handle(basic), &answer, representation->state));
    if (!error && answer == MPI_UNDEFINED)
        return fail(MPI_ERR_VALUE_TOO_LARGE, "an extent in '%s' is undefined",
                    representation->name);
    if (error || answer <= 0 || answer > CONVERSION_BATCH)
        return fail(MPI_ERR_CONVERSION,
                    "the extent function of '%s' returned %d and the extent %lld",
                    representation->name, error, (long long)answer);
    *extent = answer;
    return MPI_SUCCESS;
}

int representation_of_type(const Representation *representation, Datatype *type, Datatype **result)
{
    if (representation->extent)
        return datatype_in_file(type, ask_extent, (void *)representation, result);
    if (representation == &external32)
        return datatype_in_file(type, NULL, NULL, result);
    object_retain(&type->object);
    *result = type;
    return MPI_SUCCESS;
}

static Converter converter_of(const Payload *payload)
{
    return payload->write ? payload->representation->write : payload->representation->read;
}

bool payload_is_converted(const Payload *payload)
{
    Converter converter = converter_of(payload);
    return payload->representation == &external32 || converter.narrow || converter.wide;
}

int payload_measure(Payload *payload, MPI_Count count)
{
    const Representation *representation = payload->representation;
    Datatype *type = payload->type;
    TRY(datatype_buffer(type, payload->address, count, &payload->memory));
    MPI_Count size = representation == &external32 ? type->external_size : type->size;
    if (representation->extent) {
        Datatype *stored;
        TRY(representation_of_type(representation, type, &stored));
        size = stored->size;
        object_release(&stored->object);
    }
    if (size != type->size && !payload_is_converted(payload))
        return fail(MPI_ERR_CONVERSION, "'%s' has no function to convert %lld bytes to %lld",
                    representation->name, (long long)type->size, (long long)size);
    int64_t length;
    if (ckd_mul(&length, size, count))
        return fail(MPI_ERR_COUNT, "%lld items are too many for any file", (long long)count);
    payload->file_length = (uint64_t)length;
    return MPI_SUCCESS;
}

bool payload_advance(const Payload *payload, Mark *mark, uint64_t file_bytes)
{
    if (payload->representation == &external32) {
        Amount before = datatype_locate(payload->type, IN_EXTERNAL32, file_bytes).before;
        *mark = (Mark){before.in[IN_ELEMENTS], before.in[IN_EXTERNAL32]};
        return true;
    }
    for (uint64_t taken = 1; taken && mark->file_bytes < file_bytes;) {
        Place place = datatype_locate(payload->type, IN_ELEMENTS, mark->elements);
        MPI_Count extent;
        if (ask_extent(place.basic, (void *)payload->representation, &extent))
            return false;
        taken = (file_bytes - mark->file_bytes) / (uint64_t)extent;
        taken = taken < place.run ? taken : place.run;
        mark->elements += taken;
        mark->file_bytes += taken * (uint64_t)extent;
    }
    return true;
}

bool payload_convert(const Payload *payload, Mark from, Mark to, void *bytes)
{
    uint64_t length = to.file_bytes - from.file_bytes;
    if (!length)
        return true;
    if (payload->representation == &external32) {
        if (payload->write)
            external32_encode(payload->type, payload->memory, from.file_bytes, bytes, length);
        else
            external32_decode(payload->type, payload->memory, from.file_bytes, bytes, length);
        return true;
    }
    Converter converter = converter_of(payload);
    MPI_Datatype type = datatype_to_handle(payload->type);
    int count = (int)(to.elements - from.elements);
    MPI_Offset position = (MPI_Offset)from.elements;
    void *state = payload->representation->state;
    return !UNLOCKED(converter.wide
                         ? converter.wide(payload->address, type, count, bytes, position, state)
                         : converter.narrow(payload->address, type, count, bytes, position, state));
}
