/* Random views, hints and manners of access, checked against an array that stands for the file.
 * Every rank draws the same numbers, and so knows what all the others do. */
/* ranks: 1 2 3 5 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */

#include "files.h"

enum { CASES = 120, RANKS_MAX = 8, TILE_MAX = 400, ROOM = 8192, UNTOUCHED = 0xEE };

/* One rank's view, as the list of its bytes in a tile, and the part of it that it accesses. */
typedef struct {
    int offsets[TILE_MAX], count;
    int start, length;
} Sight;

static uint64_t seed = 1;
static Sight sights[RANKS_MAX];
static int tile, displacement;
static unsigned char model[ROOM];
static int model_size;

static int draw(int bound)
{
    return (int)random_below(&seed, (uint64_t)bound);
}

static int offset_of(const Sight *sight, int place)
{
    return displacement + place / sight->count * tile + sight->offsets[place % sight->count];
}

/* Deals the pieces of a tile to the ranks, and some to nobody. Readers may share a piece. */
static void draw_sights(bool overlapping)
{
    memset(sights, 0, sizeof sights);
    tile = 1 + draw(draw(2) ? TILE_MAX : 24);
    displacement = draw(300);
    int longest = 1 + draw(draw(2) ? 5 : 100), owners = size + draw(2);
    bool regular = draw(2);
    for (int at = 0, piece = 0; at < tile; piece++) {
        int end = at + (regular ? longest : 1 + draw(longest));
        int owner = regular ? piece % owners : draw(owners), other = overlapping ? draw(size) : -1;
        for (; at < end && at < tile; at++)
            for (int r = 0; r < size; r++)
                if (r == owner || r == other)
                    sights[r].offsets[sights[r].count++] = at;
    }
    for (int r = 0; r < size; r++) {
        Sight *sight = &sights[r];
        int most = sight->count * ((ROOM - displacement) / tile - 1) / (1 + draw(4));
        sight->start = draw(2) ? 0 : draw(most + 1);
        sight->length = draw(8) ? draw(most - sight->start + 1) : 0;
        if (sight->count > 1 && !draw(12)) /* tiles interlock, so the stream goes backwards */
            sight->offsets[sight->count - 1] += tile;
    }
}

static void set_view(MPI_File file)
{
    MPI_Datatype bytes, filetype;
    MPI_Type_create_indexed_block(sights[rank].count, 1, sights[rank].offsets, MPI_BYTE, &bytes);
    MPI_Type_create_resized(bytes, 0, tile, &filetype);
    MPI_Type_commit(&filetype);
    OK(MPI_File_set_view(file, displacement, MPI_BYTE, filetype, draw(4) ? "native" : "external32",
                         MPI_INFO_NULL));
    MPI_Type_free(&bytes);
    MPI_Type_free(&filetype);
}

static void draw_hints(MPI_File file)
{
    static const char *const choices[] = {"enable", "enable", "automatic", "disable"};
    static const char *const windows[] = {"61", "128", "1000", "65536"};
    static const char *const aggregators[] = {"1", "2", "3", "99"};
    set_hint(file, "romio_cb_write", choices[draw(4)]);
    set_hint(file, "romio_cb_read", choices[draw(4)]);
    set_hint(file, "romio_ds_read", choices[draw(4)]);
    set_hint(file, "cb_buffer_size", windows[draw(4)]);
    set_hint(file, "cb_nodes", aggregators[draw(4)]);
    OK(MPI_File_set_atomicity(file, !draw(8)));
}

#define EITHER(suffix, ...)                                                                        \
    OK(write ? MPI_File_write##suffix(file, __VA_ARGS__) : MPI_File_read##suffix(file, __VA_ARGS__))
#define EITHER_LATER(suffix, ...)                                                                  \
    OK(write ? MPI_File_iwrite##suffix(file, __VA_ARGS__, &request)                                \
             : MPI_File_iread##suffix(file, __VA_ARGS__, &request));                               \
    OK(MPI_Wait(&request, &status))

/* Returns how many items were moved. */
static int access_somehow(MPI_File file, bool write, void *memory, MPI_Datatype type)
{
    int start = sights[rank].start, count = sights[rank].length;
    MPI_Status status;
    MPI_Request request;
    int manner = draw(10);
    OK(MPI_File_seek(file, manner < 5 ? 0 : start, MPI_SEEK_SET));
    switch (manner) {
    case 0:
        EITHER(_at, start, memory, count, type, &status);
        break;
    case 1:
        EITHER(_at_all, start, memory, count, type, &status);
        break;
    case 2:
        EITHER_LATER(_at, start, memory, count, type);
        break;
    case 3:
        EITHER_LATER(_at_all, start, memory, count, type);
        break;
    case 4:
        EITHER(_at_all_begin, start, memory, count, type);
        EITHER(_at_all_end, memory, &status);
        break;
    case 5:
        EITHER(, memory, count, type, &status);
        break;
    case 6:
        EITHER_LATER(, memory, count, type);
        break;
    case 7:
        EITHER_LATER(_all, memory, count, type);
        break;
    case 8:
        EITHER(_all_begin, memory, count, type);
        EITHER(_all_end, memory, &status);
        break;
    default:
        EITHER(_all, memory, count, type, &status);
    }
    int moved = count_in(&status, type);
    MPI_Offset position;
    OK(MPI_File_get_position(file, &position));
    bool blocking = manner == 5 || manner == 9;
    CHECK_EQUAL(position, manner < 5 ? 0 : start + (blocking ? moved : count));
    return moved;
}

static void check_write(MPI_File file, MPI_Datatype type, int spacing)
{
    static unsigned char memory[2 * ROOM];
    for (int r = 0; r < size; r++) {
        for (int i = 0; i < sights[r].length; i++) {
            int offset = offset_of(&sights[r], sights[r].start + i);
            model[offset] = (unsigned char)(1 + draw(200));
            model_size = offset < model_size ? model_size : offset + 1;
            if (r == rank)
                memory[(size_t)i * spacing] = model[offset];
        }
    }
    CHECK_EQUAL(access_somehow(file, true, memory, type), sights[rank].length);
    CHECK_EQUAL(read_directly(memory, sizeof memory, 0), model_size);
    CHECK(!memcmp(memory, model, (size_t)model_size));
}

static void check_read(MPI_File file, MPI_Datatype type, int spacing)
{
    static unsigned char memory[2 * ROOM], expected[2 * ROOM];
    const Sight *sight = &sights[rank];
    memset(memory, UNTOUCHED, sizeof memory);
    memset(expected, UNTOUCHED, sizeof expected);
    int present = 0;
    for (; present < sight->length; present++) {
        int offset = offset_of(sight, sight->start + present);
        if (offset >= model_size)
            break;
        expected[(size_t)present * spacing] = model[offset];
    }
    CHECK_EQUAL(access_somehow(file, false, memory, type), present);
    CHECK(!memcmp(memory, expected, sizeof memory));
}

static void check_arithmetic(MPI_File file)
{
    const Sight *sight = &sights[rank];
    if (!sight->count || sight->offsets[sight->count - 1] >= tile)
        return;
    MPI_Offset offset;
    OK(MPI_File_get_byte_offset(file, sight->start, &offset));
    CHECK_EQUAL(offset, offset_of(sight, sight->start));
    int end = 0;
    while (offset_of(sight, end) < model_size)
        end++;
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    OK(MPI_File_get_position(file, &offset));
    CHECK_EQUAL(offset, end);
}

int main(void)
{
    start_job("model");
    CHECK(size <= RANKS_MAX);
    MPI_File file = open_scratch();
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 0; i < CASES; i++) {
        if (!draw(6)) {
            model_size = draw(ROOM / 2);
            memset(model + model_size, 0, sizeof model - (size_t)model_size);
            OK(MPI_File_set_size(file, model_size));
        }
        bool write = draw(2);
        int spacing = 1 + draw(2);
        draw_hints(file);
        draw_sights(!write && draw(2));
        set_view(file);
        (write ? check_write : check_read)(file, spacing == 1 ? MPI_BYTE : spaced, spacing);
        check_arithmetic(file);
    }
    MPI_Type_free(&spaced);
    OK(MPI_File_close(&file));
    MPI_Finalize();
    return 0;
}
