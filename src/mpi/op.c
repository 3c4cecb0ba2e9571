/* Reduction operations. Collectives reduce packed streams, but a user's function expects elements
 * as its datatype lays them out; where the two differ, it is given unpacked images, a few at a
 * time.
 */
#include "mpi/op.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/fatal.h"
#include "coll/kernel_device.h"
#include "mpi/bodies.h"
#include "mpi/error.h"
#include "mpi/name.h"

enum {
    IMAGE_BYTES = 32 << 10,
    SPARSE_BYTES = 32 << 20, /* a longer image takes address space, and memory only for its data */
    CHUNK_BYTES = 4 << 10,
    DEVICE_CHUNK_BYTES = 1 << 20,
};

#define ROW(name, operation) [OPERATOR_##operation] = {name, #name}

static const struct {
    MPI_Op handle;
    char name[12];
} rows[OPERATOR_COUNT] = {
    ROW(MPI_SUM, SUM),          ROW(MPI_PROD, PRODUCT),        ROW(MPI_MIN, MIN),
    ROW(MPI_MAX, MAX),          ROW(MPI_LAND, LOGICAL_AND),    ROW(MPI_LOR, LOGICAL_OR),
    ROW(MPI_LXOR, LOGICAL_XOR), ROW(MPI_BAND, BIT_AND),        ROW(MPI_BOR, BIT_OR),
    ROW(MPI_BXOR, BIT_XOR),     ROW(MPI_MINLOC, MIN_LOCATION), ROW(MPI_MAXLOC, MAX_LOCATION),
    ROW(MPI_REPLACE, REPLACE),  ROW(MPI_NO_OP, NONE),
};

__attribute__((constructor)) static void predefine_all(void)
{
    static Op ops[OPERATOR_COUNT];
    for (Operator operation = 0; operation < OPERATOR_COUNT; operation++) {
        ops[operation].operation = operation;
        ops[operation].commutative = operation < OPERATOR_REPLACE;
        object_predefine(&ops[operation].object, KIND_OP, HANDLE_VALUE(rows[operation].handle));
    }
}

static bool is_users(const Op *op)
{
    return op->operation == OPERATOR_COUNT;
}

static void *shifted(const void *address, int64_t bytes)
{
    return (void *)((uintptr_t)address + (uintptr_t)bytes);
}

static void call_user(const Op *op, const Datatype *type, const void *in, void *inout,
                      MPI_Count count)
{
    while (count) {
        MPI_Count now = op->wide_function || count < INT_MAX ? count : INT_MAX;
        MPI_Datatype handle = datatype_to_handle(type);
        if (op->wide_function)
            op->wide_function((void *)in, inout, &(MPI_Count){now}, &handle);
        else
            op->function((void *)in, inout, &(int){(int)now}, &handle);
        if (!(count -= now))
            break;
        in = shifted(in, now * type->extent);
        inout = shifted(inout, now * type->extent);
    }
}

/* Room for both operands, laid out as their datatype says. */
typedef struct {
    void *in, *inout;
    void *memory[2];
    uint64_t length; /* of each */
} Images;

static void *reserve(uint64_t length)
{
    if (length <= SPARSE_BYTES)
        return malloc(length);
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, length, MADV_NOHUGEPAGE);
    return memory;
}

static void images_close(const Images *images)
{
    for (int i = 0; i < 2; i++) {
        if (images->length <= SPARSE_BYTES)
            free(images->memory[i]);
        else if (images->memory[i])
            munmap(images->memory[i], images->length);
    }
}

/* If so, a function may assign whole elements, padding included. */
static bool may_be_struct(const Datatype *type)
{
    return type->extent <= SPARSE_BYTES && type->lb <= type->true_lb &&
           type->true_lb + type->true_extent <= type->lb + type->extent;
}

static bool images_open(Images *images, const Datatype *type, MPI_Count count)
{
    int64_t low, high;
    layout_span(datatype_layout(type), count, &low, &high);
    if (may_be_struct(type)) {
        low = type->lb;
        high = low + count * type->extent;
    }
    low &= -(int64_t)alignof(max_align_t);
    images->length = (uint64_t)high - (uint64_t)low;
    for (int i = 0; i < 2; i++)
        images->memory[i] = reserve(images->length);
    images->in = shifted(images->memory[0], -low);
    images->inout = shifted(images->memory[1], -low);
    if (images->memory[0] && images->memory[1])
        return true;
    images_close(images);
    return false;
}

/* A reduction under way cannot fail, so a type that is spread far is tried beforehand. */
static NOINLINE int check_images(const Datatype *type)
{
    Images images;
    if (type->true_extent <= SPARSE_BYTES || layout_is_dense(datatype_layout(type)))
        return MPI_SUCCESS;
    if (!images_open(&images, type, 1))
        return fail(MPI_ERR_NO_MEM,
                    "a user's operation needs two elements that span %lld bytes each, and the "
                    "address space has no room for them",
                    (long long)type->true_extent);
    images_close(&images);
    return MPI_SUCCESS;
}

static void reduce_images(const Op *op, const Datatype *type, char *out, const char *a,
                          const char *b, MPI_Count count)
{
    const Layout *layout = datatype_layout(type);
    MPI_Count step = llabs(type->extent);
    MPI_Count batch = step >= type->true_extent && step < IMAGE_BYTES ? IMAGE_BYTES / step : 1;
    Images images;
    if (!images_open(&images, type, batch < count ? batch : count))
        fatal("out of memory for the operands of a user's operation");
    for (MPI_Count done = 0; done < count; done += batch) {
        MPI_Count now = batch < count - done ? batch : count - done;
        uint64_t offset = done * type->size, bytes = now * type->size;
        layout_unpack(layout, images.in, 0, a + offset, bytes);
        layout_unpack(layout, images.inout, 0, b + offset, bytes);
        call_user(op, type, images.in, images.inout, now);
        layout_pack(layout, images.inout, 0, out + offset, bytes);
    }
    images_close(&images);
}

static void reduce_for_user(const Reducer *reducer, void *out, const void *a, const void *b,
                            uint64_t bytes)
{
    const Datatype *type = reducer->type;
    if (!bytes)
        return;
    MPI_Count count = (MPI_Count)bytes / type->size;
    const void *in = shifted(a, -type->true_lb);
    void *inout = shifted(out, -type->true_lb);
    bool is_aligned = !(((uintptr_t)in | (uintptr_t)inout) % type->alignment);
    if (out == a || !is_aligned || !layout_is_dense(datatype_layout(type))) {
        reduce_images(reducer->operation, type, out, a, b, count);
        return;
    }
    if (out != b)
        memcpy(out, b, bytes);
    call_user(reducer->operation, type, in, inout, count);
}

static COLD int refuse_type(const Op *op, const Datatype *type)
{
    const char *name = rows[op->operation].name;
    if (!type->basic)
        return fail(MPI_ERR_OP, "%s needs a datatype whose data all has one predefined type", name);
    return fail(MPI_ERR_OP, "%s is not defined on %s", name, name_of(&type->basic->object));
}

static bool suits(const Op *op, const Datatype *type)
{
    return type->operations & 1 << op->operation || !type->size;
}

int op_reducer(Op *op, Datatype *type, Reducer *out)
{
    if (UNLIKELY(is_users(op))) {
        *out = (Reducer){.unit = type->size ? type->size : 1,
                         .commutative = op->commutative,
                         .call = reduce_for_user,
                         .operation = op,
                         .type = type};
        return check_images(type);
    }
    if (UNLIKELY(op->operation >= OPERATOR_REPLACE))
        return fail(MPI_ERR_OP, "%s is only for windows", rows[op->operation].name);
    if (UNLIKELY(!suits(op, type)))
        return refuse_type(op, type);
    *out =
        (Reducer){.kernel = kernel_find(type->size ? op->operation : OPERATOR_NONE, type->element),
                  .unit = element_sizes[type->element],
                  .commutative = true,
                  .predefined = (uint8_t)op->operation,
                  .element = (uint8_t)type->element};
    return MPI_SUCCESS;
}

void op_retain_reducer(const Reducer *reducer)
{
    if (!reducer->call)
        return;
    object_retain(reducer->operation);
    object_retain(reducer->type);
}

void op_release_reducer(const Reducer *reducer)
{
    if (!reducer->call)
        return;
    object_release(reducer->operation);
    object_release(reducer->type);
}

int op_check_accumulate(const Op *op, const Datatype *type)
{
    if (UNLIKELY(is_users(op)))
        return fail(MPI_ERR_OP, "a window takes only predefined operations");
    return LIKELY(suits(op, type)) ? MPI_SUCCESS : refuse_type(op, type);
}

static void destroy(Object *object)
{
    free(object);
}

static int create(Op model, Op **op)
{
    if (!model.function && !model.wide_function)
        return fail(MPI_ERR_ARG, "the function is NULL");
    *op = allocate(sizeof **op);
    **op = model;
    (*op)->operation = OPERATOR_COUNT;
    object_create(&(*op)->object, KIND_OP, destroy);
    return MPI_SUCCESS;
}

int mpi_op_create(MPI_User_function *user_fn, int commute, Op **op)
{
    return create((Op){.commutative = commute, .function = user_fn}, op);
}

int mpi_op_create_c(MPI_User_function_c *user_fn, int commute, Op **op)
{
    return create((Op){.commutative = commute, .wide_function = user_fn}, op);
}

int mpi_op_free(Op **op)
{
    if (!is_users(*op))
        return fail(MPI_ERR_OP, "%s cannot be freed", rows[(*op)->operation].name);
    if ((*op)->freed)
        return fail(MPI_ERR_OP, "the operation %#x was already freed", (*op)->object.handle);
    (*op)->freed = true;
    object_release(&(*op)->object);
    *op = NULL;
    return MPI_SUCCESS;
}

int mpi_op_commutative(Op *op, int *commute)
{
    *commute = op->commutative;
    return MPI_SUCCESS;
}

/* `left` and `right` each have room for `chunk` bytes. */
static void reduce_through(const Reducer *reducer, Buffer in, Buffer inout, char *left, char *right,
                           uint64_t chunk)
{
    for (uint64_t offset = 0; offset < in.length; offset += chunk) {
        uint64_t bytes = chunk < in.length - offset ? chunk : in.length - offset;
        buffer_read(in, offset, left, bytes);
        buffer_read(inout, offset, right, bytes);
        reducer_apply(reducer, right, left, right, bytes);
        buffer_write(inout, offset, right, bytes);
    }
}

static NOINLINE void reduce_in_chunks(const Reducer *reducer, Buffer in, Buffer inout)
{
    alignas(CACHE_LINE) char left[CHUNK_BYTES], right[CHUNK_BYTES];
    reduce_through(reducer, in, inout, left, right, CHUNK_BYTES / reducer->unit * reducer->unit);
}

static NOINLINE void reduce_with_device(const Reducer *reducer, Buffer in, Buffer inout)
{
    Gpu *gpu = reducer_device(reducer, in, inout);
    if (gpu && in.layout == device_bytes) {
        reducer_apply_on_device(reducer, gpu, inout.base, in.base, inout.base, in.length);
        return;
    }
    uint64_t chunk = ROUND_UP(smaller(in.length, DEVICE_CHUNK_BYTES), reducer->unit);
    char *room = allocate(2 * chunk);
    reduce_through(reducer, in, inout, room, room + chunk, chunk);
    free(room);
}

int mpi_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count, Datatype *datatype, Op *op)
{
    Buffer in, inout;
    TRY(datatype_buffer(datatype, inbuf, count, &in));
    TRY(datatype_buffer(datatype, inoutbuf, count, &inout));
    if (inbuf == MPI_IN_PLACE || inoutbuf == MPI_IN_PLACE)
        return fail(MPI_ERR_BUFFER, "MPI_IN_PLACE has no meaning here");
    if (in.length && inbuf == inoutbuf)
        return fail(MPI_ERR_BUFFER, "the two buffers are the same, %p", inbuf);
    bool has_device = buffer_is_on_device(in) || buffer_is_on_device(inout);
    if (is_users(op) && !has_device) {
        call_user(op, datatype, inbuf, inoutbuf, count);
        return MPI_SUCCESS;
    }
    Reducer reducer;
    TRY(op_reducer(op, datatype, &reducer));
    if (has_device)
        reduce_with_device(&reducer, in, inout);
    else if (in.layout)
        reduce_in_chunks(&reducer, in, inout);
    else
        reducer.kernel(inout.base, in.base, inout.base, in.length);
    return MPI_SUCCESS;
}
