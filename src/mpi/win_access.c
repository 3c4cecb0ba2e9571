/* Put, get and the accumulate calls. Each comes plain, and with a request. */
#include "mpi/bodies.h"
#include "mpi/op.h"
#include "mpi/request.h"
#include "mpi/win.h"

/* The target's side of a call. */
typedef struct {
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    Datatype *type;
} Aim;

/* The site is empty if the rank is MPI_PROC_NULL. */
static inline int find_site(const Win *win, Aim aim, Site *site)
{
    *site = (Site){aim.rank, aim.displacement, {0}};
    if (UNLIKELY((unsigned)aim.rank >= (unsigned)win->size))
        return win_check_rank(win, aim.rank);
    int64_t length;
    if (LIKELY(aim.type->plain && !__builtin_mul_overflow(aim.count, aim.type->size, &length))) {
        site->shape.length = (uint64_t)length;
        return MPI_SUCCESS;
    }
    Buffer shape = {0};
    int error = datatype_buffer_at(aim.type, 0, aim.count, &shape);
    site->shape = shape;
    return error;
}

static inline int check_fit(uint64_t length, uint64_t room, const char *where)
{
    if (LIKELY(length <= room))
        return MPI_SUCCESS;
    return fail(MPI_ERR_TRUNCATE, "%llu bytes do not fit the %s buffer of %llu",
                (unsigned long long)length, where, (unsigned long long)room);
}

static COLD int explain_access(const Win *win, int rank, MPI_Aint displacement, uint64_t length,
                               RmaResult result)
{
    if (result != RMA_OUTSIDE_WINDOW)
        return win_error(result);
    if (win->flavour == MPI_WIN_FLAVOR_DYNAMIC)
        return fail(MPI_ERR_RMA_RANGE, "rank %d has not attached all of the %llu bytes at %#llx",
                    rank, (unsigned long long)length, (unsigned long long)displacement);
    Segment bounds = window_bounds(win->window, rank);
    return fail(displacement < 0 ? MPI_ERR_DISP : MPI_ERR_RMA_RANGE,
                "%llu bytes at displacement %lld (in units of %lld) reach outside the window of "
                "%llu bytes on rank %d",
                (unsigned long long)length, (long long)displacement, (long long)bounds.unit,
                (unsigned long long)bounds.size, rank);
}

static inline int access_error(const Win *win, Site site, RmaResult result)
{
    if (LIKELY(!result))
        return MPI_SUCCESS;
    return error_is_certain(
        explain_access(win, site.rank, site.displacement, site.shape.length, result));
}

static inline int put(const void *address, MPI_Count count, Datatype *type, Aim aim, Win *win,
                      Transfer **unfinished)
{
    Buffer from;
    Site site;
    TRY(find_site(win, aim, &site));
    if (UNLIKELY(aim.rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    TRY(datatype_buffer(type, address, count, &from));
    TRY(check_fit(from.length, site.shape.length, "target"));
    site.shape.length = from.length;
    if (UNLIKELY(!from.length))
        return MPI_SUCCESS;
    return access_error(win, site, window_put(win->window, site, from, unfinished));
}

static inline int get(void *address, MPI_Count count, Datatype *type, Aim aim, Win *win,
                      Transfer **unfinished)
{
    Buffer to;
    Site site;
    TRY(find_site(win, aim, &site));
    if (UNLIKELY(!site.shape.length))
        return MPI_SUCCESS;
    TRY(datatype_buffer(type, address, count, &to));
    TRY(check_fit(site.shape.length, to.length, "origin"));
    return access_error(win, site, window_get(win->window, site, to, unfinished));
}

static inline int check_operation(const Op *op, const Datatype *type)
{
    if (LIKELY(type->operations >> op->operation & 1))
        return MPI_SUCCESS;
    return op_check_accumulate(op, type);
}

static inline int update(Win *win, Site site, const Op *op, const Datatype *type, Buffer operand,
                         Buffer old, Transfer **unfinished)
{
    if (UNLIKELY(!site.shape.length))
        return MPI_SUCCESS;
    TRY(check_operation(op, type));
    Update how = {(uint8_t)op->operation, (uint8_t)type->element};
    return access_error(win, site, window_update(win->window, site, how, operand, old, unfinished));
}

/* A buffer on the origin's side of an accumulate call, whose elements must be the target's. */
static inline int find_elements(const void *address, MPI_Count count, const Datatype *type,
                                const Datatype *target_type, Buffer *buffer)
{
    TRY(datatype_buffer(type, address, count, buffer));
    if (UNLIKELY(type != target_type && buffer->length && target_type->size &&
                 (!type->basic || type->element != target_type->element)))
        return fail(MPI_ERR_TYPE, "the datatypes are not made of one and the same predefined type");
    return MPI_SUCCESS;
}

static inline int accumulate(const void *address, MPI_Count count, Datatype *type, Aim aim, Op *op,
                             Win *win)
{
    Buffer operand;
    Site site;
    TRY(find_site(win, aim, &site));
    if (UNLIKELY(aim.rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    if (UNLIKELY(op->operation == OPERATOR_NONE))
        return fail(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch");
    TRY(find_elements(address, count, type, aim.type, &operand));
    TRY(check_fit(operand.length, site.shape.length, "target"));
    site.shape.length = operand.length;
    return update(win, site, op, aim.type, operand, (Buffer){0}, NULL);
}

static int get_accumulate(const void *address, MPI_Count count, MPI_Datatype handle, void *result,
                          MPI_Count result_count, Datatype *result_type, Aim aim, Op *op, Win *win,
                          Transfer **unfinished)
{
    Buffer operand = {0}, old;
    Site site;
    TRY(find_site(win, aim, &site));
    if (aim.rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (op->operation != OPERATOR_NONE) {
        Datatype *type;
        TRY(datatype_from_handle(handle, &type));
        TRY(find_elements(address, count, type, aim.type, &operand));
        TRY(check_fit(operand.length, site.shape.length, "target"));
    }
    TRY(find_elements(result, result_count, result_type, aim.type, &old));
    TRY(check_fit(site.shape.length, old.length, "result"));
    return update(win, site, op, aim.type, operand, old, unfinished);
}

int mpi_put(const void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype,
            int target_rank, MPI_Aint target_disp, MPI_Count target_count,
            Datatype *target_datatype, Win *win)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    return put(origin_addr, origin_count, origin_datatype, aim, win, NULL);
}

int mpi_get(void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype, int target_rank,
            MPI_Aint target_disp, MPI_Count target_count, Datatype *target_datatype, Win *win)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    return get(origin_addr, origin_count, origin_datatype, aim, win, NULL);
}

int mpi_accumulate(const void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype,
                   int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                   Datatype *target_datatype, Op *op, Win *win)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    return accumulate(origin_addr, origin_count, origin_datatype, aim, op, win);
}

int mpi_get_accumulate(const void *origin_addr, MPI_Count origin_count,
                       MPI_Datatype origin_datatype, void *result_addr, MPI_Count result_count,
                       Datatype *result_datatype, int target_rank, MPI_Aint target_disp,
                       MPI_Count target_count, Datatype *target_datatype, Op *op, Win *win)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    return get_accumulate(origin_addr, origin_count, origin_datatype, result_addr, result_count,
                          result_datatype, aim, op, win, NULL);
}

int mpi_fetch_and_op(const void *origin_addr, void *result_addr, Datatype *datatype,
                     int target_rank, MPI_Aint target_disp, Op *op, Win *win)
{
    Buffer operand = {0}, old;
    Site site;
    if (UNLIKELY(!datatype->predefined))
        return fail(MPI_ERR_TYPE, "the datatype is not predefined");
    TRY(find_site(win, (Aim){target_rank, target_disp, 1, datatype}, &site));
    if (UNLIKELY(!site.shape.length))
        return MPI_SUCCESS;
    if (op->operation != OPERATOR_NONE)
        TRY(datatype_buffer(datatype, origin_addr, 1, &operand));
    TRY(datatype_buffer(datatype, result_addr, 1, &old));
    return update(win, site, op, datatype, operand, old, NULL);
}

int mpi_compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr,
                         Datatype *datatype, int target_rank, MPI_Aint target_disp, Win *win)
{
    enum { WIDEST_INTEGER = 16 };
    Site site;
    if (UNLIKELY(!datatype_is_comparable(datatype)))
        return fail(MPI_ERR_TYPE, "only predefined integer, logical and byte types are compared");
    TRY(find_site(win, (Aim){target_rank, target_disp, 1, datatype}, &site));
    uint64_t size = site.shape.length;
    if (UNLIKELY(!size))
        return MPI_SUCCESS;
    if (UNLIKELY(!origin_addr || !compare_addr || !result_addr))
        return fail(MPI_ERR_BUFFER, "a buffer is NULL");
    char both[2 * WIDEST_INTEGER];
    copy_bytes(both, origin_addr, size);
    copy_bytes(both + size, compare_addr, size);
    Update how = {UPDATE_COMPARE_AND_SWAP, (uint8_t)datatype->element};
    return access_error(win, site,
                        window_update(win->window, site, how, buffer_of_bytes(both, 2 * size),
                                      buffer_of_bytes(result_addr, size), NULL));
}

static void transfer_ended(void *request)
{
    request_end(request);
}

static int give_request(Win *win, Transfer *unfinished, Request **request)
{
    static const RequestClass transfer_class;
    if (unfinished) {
        *request = request_create(&transfer_class, NULL, NULL);
        transfer_watch(unfinished, transfer_ended, *request);
    } else {
        /* Waiting for this request makes no progress, and may be all that a polling loop does. */
        *request = request_finished();
        window_poll(win->window);
    }
    return MPI_SUCCESS;
}

int mpi_rput(const void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype,
             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
             Datatype *target_datatype, Win *win, Request **request)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    Transfer *unfinished = NULL;
    TRY(put(origin_addr, origin_count, origin_datatype, aim, win, &unfinished));
    return give_request(win, unfinished, request);
}

int mpi_rget(void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype, int target_rank,
             MPI_Aint target_disp, MPI_Count target_count, Datatype *target_datatype, Win *win,
             Request **request)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    Transfer *unfinished = NULL;
    TRY(get(origin_addr, origin_count, origin_datatype, aim, win, &unfinished));
    return give_request(win, unfinished, request);
}

int mpi_raccumulate(const void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype,
                    int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                    Datatype *target_datatype, Op *op, Win *win, Request **request)
{
    TRY(mpi_accumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                       target_count, target_datatype, op, win));
    return give_request(win, NULL, request);
}

int mpi_rget_accumulate(const void *origin_addr, MPI_Count origin_count,
                        MPI_Datatype origin_datatype, void *result_addr, MPI_Count result_count,
                        Datatype *result_datatype, int target_rank, MPI_Aint target_disp,
                        MPI_Count target_count, Datatype *target_datatype, Op *op, Win *win,
                        Request **request)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    Transfer *unfinished = NULL;
    TRY(get_accumulate(origin_addr, origin_count, origin_datatype, result_addr, result_count,
                       result_datatype, aim, op, win, &unfinished));
    return give_request(win, unfinished, request);
}
