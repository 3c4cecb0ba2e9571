/* Put, get and the accumulate calls. Each comes plain, and with a request. */
#include <stdckdint.h>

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
static int find_site(const Win *win, Aim aim, Site *site)
{
    *site = (Site){aim.rank, aim.displacement, {}};
    if (UNLIKELY((unsigned)aim.rank >= (unsigned)win->size))
        return win_check_rank(win, aim.rank);
    return datatype_buffer_at(aim.type, 0, aim.count, &site->shape);
}

static int check_fit(uint64_t length, uint64_t room, const char *where)
{
    if (LIKELY(length <= room))
        return MPI_SUCCESS;
    return fail(MPI_ERR_TRUNCATE, "%llu bytes do not fit the %s buffer of %llu",
                (unsigned long long)length, where, (unsigned long long)room);
}

static int access_error(const Win *win, Site site, RmaResult result)
{
    if (result != RMA_OUTSIDE_WINDOW)
        return win_error(result);
    unsigned long long length = site.shape.length;
    if (win->flavour == MPI_WIN_FLAVOR_DYNAMIC)
        return fail(MPI_ERR_RMA_RANGE, "rank %d has not attached all of the %llu bytes at %#llx",
                    site.rank, length, (unsigned long long)site.displacement);
    Segment bounds = window_bounds(win->window, site.rank);
    return fail(site.displacement < 0 ? MPI_ERR_DISP : MPI_ERR_RMA_RANGE,
                "%llu bytes at displacement %lld (in units of %lld) reach outside the window of "
                "%llu bytes on rank %d",
                length, (long long)site.displacement, (long long)bounds.unit,
                (unsigned long long)bounds.size, site.rank);
}

static NOINLINE int put(const void *address, MPI_Count count, Datatype *type, Aim aim, Win *win,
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
    return access_error(win, site, window_put(win->window, &site, from, unfinished));
}

static NOINLINE int get(void *address, MPI_Count count, Datatype *type, Aim aim, Win *win,
                        Transfer **unfinished)
{
    Buffer to;
    Site site;
    TRY(find_site(win, aim, &site));
    if (UNLIKELY(!site.shape.length))
        return MPI_SUCCESS;
    TRY(datatype_buffer(type, address, count, &to));
    TRY(check_fit(site.shape.length, to.length, "origin"));
    return access_error(win, site, window_get(win->window, &site, to, unfinished));
}

static int update(Win *win, Site site, const Op *op, const Datatype *type, Buffer operand,
                  Buffer old, Transfer **unfinished)
{
    if (UNLIKELY(!site.shape.length))
        return MPI_SUCCESS;
    TRY(op_check_accumulate(op, type));
    Update how = {(uint8_t)op->operation, (uint8_t)type->element};
    return access_error(win, site,
                        window_update(win->window, &site, how, operand, old, unfinished));
}

/* A buffer on the origin's side of an accumulate call, whose elements must be the target's. */
static int find_elements(const void *address, MPI_Count count, const Datatype *type,
                         const Datatype *target_type, Buffer *buffer)
{
    TRY(datatype_buffer(type, address, count, buffer));
    if (UNLIKELY(type != target_type && buffer->length && target_type->size &&
                 (!type->basic || type->element != target_type->element)))
        return fail(MPI_ERR_TYPE, "the datatypes are not made of one and the same predefined type");
    return MPI_SUCCESS;
}

static NOINLINE int accumulate(const void *address, MPI_Count count, Datatype *type, Aim aim,
                               Op *op, Win *win)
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
    return update(win, site, op, aim.type, operand, (Buffer){}, NULL);
}

static int get_accumulate(const void *address, MPI_Count count, MPI_Datatype handle, void *result,
                          MPI_Count result_count, Datatype *result_type, Aim aim, Op *op, Win *win,
                          Transfer **unfinished)
{
    Buffer operand = {}, old;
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

/* Whether both sides are the same contiguous bytes, as the shortest path needs. */
static inline bool is_simple(const void *address, MPI_Count count, const Datatype *type, Aim aim,
                             const Win *win, int64_t *length)
{
    return LIKELY(type == aim.type && count == aim.count) && LIKELY(type->plain && address) &&
           LIKELY((unsigned)aim.rank < (unsigned)win->size) && LIKELY(!cuda_may_be_loaded()) &&
           LIKELY(!ckd_mul(length, count, type->size));
}

static inline bool try_put(const void *address, MPI_Count count, const Datatype *type, Aim aim,
                           Win *win)
{
    int64_t length;
    return is_simple(address, count, type, aim, win, &length) &&
           window_try_put(win->window, aim.rank, aim.displacement, address, (uint64_t)length);
}

static inline bool try_get(void *address, MPI_Count count, const Datatype *type, Aim aim, Win *win)
{
    int64_t length;
    return is_simple(address, count, type, aim, win, &length) &&
           window_try_get(win->window, aim.rank, aim.displacement, address, (uint64_t)length);
}

static inline bool try_update(const void *address, MPI_Count count, const Datatype *type, void *old,
                              Aim aim, const Op *op, Win *win)
{
    int64_t length;
    Update how = {(uint8_t)op->operation, (uint8_t)type->element};
    return is_simple(address, count, type, aim, win, &length) &&
           LIKELY(type->predefined && type->operations >> op->operation & 1) &&
           window_try_update(win->window, aim.rank, aim.displacement, how, address, old,
                             (uint64_t)length);
}

int mpi_put(const void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype,
            int target_rank, MPI_Aint target_disp, MPI_Count target_count,
            Datatype *target_datatype, Win *win)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    if (LIKELY(try_put(origin_addr, origin_count, origin_datatype, aim, win)))
        return MPI_SUCCESS;
    return put(origin_addr, origin_count, origin_datatype, aim, win, NULL);
}

int mpi_get(void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype, int target_rank,
            MPI_Aint target_disp, MPI_Count target_count, Datatype *target_datatype, Win *win)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    if (LIKELY(try_get(origin_addr, origin_count, origin_datatype, aim, win)))
        return MPI_SUCCESS;
    return get(origin_addr, origin_count, origin_datatype, aim, win, NULL);
}

int mpi_accumulate(const void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype,
                   int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                   Datatype *target_datatype, Op *op, Win *win)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    if (op->operation != OPERATOR_NONE &&
        try_update(origin_addr, origin_count, origin_datatype, NULL, aim, op, win))
        return MPI_SUCCESS;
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

static NOINLINE int fetch_and_op(const void *address, void *result, Datatype *type, int rank,
                                 MPI_Aint displacement, Op *op, Win *win)
{
    if (!type->predefined)
        return fail(MPI_ERR_TYPE, "the datatype is not predefined");
    return get_accumulate(address, 1, datatype_to_handle(type), result, 1, type,
                          (Aim){rank, displacement, 1, type}, op, win, NULL);
}

int mpi_fetch_and_op(const void *origin_addr, void *result_addr, Datatype *datatype,
                     int target_rank, MPI_Aint target_disp, Op *op, Win *win)
{
    /* MPI_NO_OP reads no operand, and is often given none. */
    const void *operand = op->operation == OPERATOR_NONE ? result_addr : origin_addr;
    Aim aim = {target_rank, target_disp, 1, datatype};
    if (LIKELY(result_addr && try_update(operand, 1, datatype, result_addr, aim, op, win)))
        return MPI_SUCCESS;
    return fetch_and_op(origin_addr, result_addr, datatype, target_rank, target_disp, op, win);
}

int mpi_compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr,
                         Datatype *datatype, int target_rank, MPI_Aint target_disp, Win *win)
{
    enum { WIDEST_INTEGER = 16 };
    if (UNLIKELY(!datatype_is_comparable(datatype)))
        return fail(MPI_ERR_TYPE, "only predefined integer, logical and byte types are compared");
    if (UNLIKELY((unsigned)target_rank >= (unsigned)win->size))
        return win_check_rank(win, target_rank);
    if (UNLIKELY(!origin_addr || !compare_addr || !result_addr))
        return fail(MPI_ERR_BUFFER, "a buffer is NULL");
    uint64_t size = (uint64_t)datatype->size;
    char both[2 * WIDEST_INTEGER];
    buffer_read(buffer_locate(buffer_of_bytes(origin_addr, size)), 0, both, size);
    buffer_read(buffer_locate(buffer_of_bytes(compare_addr, size)), 0, both + size, size);
    Buffer old = buffer_locate(buffer_of_bytes(result_addr, size));
    Update how = {UPDATE_COMPARE_AND_SWAP, (uint8_t)datatype->element};
    if (LIKELY(!old.layout && window_try_update(win->window, target_rank, target_disp, how, both,
                                                result_addr, size)))
        return MPI_SUCCESS;
    Site site = {target_rank, target_disp, {.length = size}};
    return access_error(
        win, site,
        window_update(win->window, &site, how, buffer_of_bytes(both, 2 * size), old, NULL));
}

static int check_request_epoch(const Win *win, int rank)
{
    TRY(win_check_rank(win, rank));
    return rank == MPI_PROC_NULL ? MPI_SUCCESS : win_error(window_check_passive(win->window));
}

/* A request's state is NULL, or the request itself if the target refused. */
static void transfer_ended(void *request, bool refused)
{
    ((Request *)request)->state = refused ? request : NULL;
    request_end(request);
}

static int report_transfer(Request *request, MPI_Status *status)
{
    (void)status;
    return win_error(request->state ? RMA_REFUSED : RMA_OK);
}

static int give_request(Win *win, Transfer *unfinished, Request **request)
{
    static const RequestClass transfer_class = {.report = report_transfer};
    if (unfinished) {
        *request = request_create(&transfer_class, &win->object, NULL);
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
    TRY(check_request_epoch(win, target_rank));
    if (!try_put(origin_addr, origin_count, origin_datatype, aim, win))
        TRY(put(origin_addr, origin_count, origin_datatype, aim, win, &unfinished));
    return give_request(win, unfinished, request);
}

int mpi_rget(void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype, int target_rank,
             MPI_Aint target_disp, MPI_Count target_count, Datatype *target_datatype, Win *win,
             Request **request)
{
    Aim aim = {target_rank, target_disp, target_count, target_datatype};
    Transfer *unfinished = NULL;
    TRY(check_request_epoch(win, target_rank));
    if (!try_get(origin_addr, origin_count, origin_datatype, aim, win))
        TRY(get(origin_addr, origin_count, origin_datatype, aim, win, &unfinished));
    return give_request(win, unfinished, request);
}

int mpi_raccumulate(const void *origin_addr, MPI_Count origin_count, Datatype *origin_datatype,
                    int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                    Datatype *target_datatype, Op *op, Win *win, Request **request)
{
    TRY(check_request_epoch(win, target_rank));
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
    TRY(check_request_epoch(win, target_rank));
    TRY(get_accumulate(origin_addr, origin_count, origin_datatype, result_addr, result_count,
                       result_datatype, aim, op, win, &unfinished));
    return give_request(win, unfinished, request);
}
