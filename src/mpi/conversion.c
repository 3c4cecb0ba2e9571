/* What other languages need: handles as integers, statuses as arrays, and facts about the ABI.
 *
 * Fortran's types are fixed to the defaults that its common compilers share: four bytes for
 * INTEGER, REAL and LOGICAL, and 1 for .TRUE.
 */
#include <stdio.h>

#include "abi.h"
#include "mpi/bodies.h"
#include "mpi/datatype.h"
#include "mpi/info.h"

int mpi_handle_toint(uint32_t handle)
{
    return (int)handle;
}

uint32_t mpi_handle_fromint(int integer)
{
    return (uint32_t)integer;
}

/* Only a profiling library gives the level a meaning. */
int mpi_pcontrol(void)
{
    return MPI_SUCCESS;
}

int mpi_abi_get_version(int *abi_major, int *abi_minor)
{
#ifdef ABI_STANDARD
    *abi_major = MPI_ABI_VERSION;
    *abi_minor = MPI_ABI_SUBVERSION;
#else
    *abi_major = *abi_minor = -1;
#endif
    return MPI_SUCCESS;
}

int mpi_abi_get_info(Info **info)
{
    *info = info_create();
    info_set_number(*info, "mpi_aint_size", sizeof(MPI_Aint));
    info_set_number(*info, "mpi_count_size", sizeof(MPI_Count));
    info_set_number(*info, "mpi_offset_size", sizeof(MPI_Offset));
    return MPI_SUCCESS;
}

int mpi_abi_get_fortran_info(Info **info)
{
    const struct {
        const char *name;
        MPI_Datatype handle;
    } optional[] = {
        {"logical1", MPI_LOGICAL1},
        {"logical2", MPI_LOGICAL2},
        {"logical4", MPI_LOGICAL4},
        {"logical8", MPI_LOGICAL8},
        {"logical16", MPI_LOGICAL16},
        {"integer1", MPI_INTEGER1},
        {"integer2", MPI_INTEGER2},
        {"integer4", MPI_INTEGER4},
        {"integer8", MPI_INTEGER8},
        {"integer16", MPI_INTEGER16},
        {"real2", MPI_REAL2},
        {"real4", MPI_REAL4},
        {"real8", MPI_REAL8},
        {"real16", MPI_REAL16},
        {"complex4", MPI_COMPLEX4},
        {"complex8", MPI_COMPLEX8},
        {"complex16", MPI_COMPLEX16},
        {"complex32", MPI_COMPLEX32},
        {"double_complex", MPI_DOUBLE_COMPLEX},
    };
    *info = info_create();
    info_set_number(*info, "mpi_logical_size", datatype_named(MPI_LOGICAL)->size);
    info_set_number(*info, "mpi_integer_size", datatype_named(MPI_INTEGER)->size);
    info_set_number(*info, "mpi_real_size", datatype_named(MPI_REAL)->size);
    info_set_number(*info, "mpi_double_precision_size", datatype_named(MPI_DOUBLE_PRECISION)->size);
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        char key[MPI_MAX_INFO_KEY];
        snprintf(key, sizeof key, "mpi_%s_supported", optional[i].name);
        info_set_bool(*info, key, datatype_named(optional[i].handle));
    }
    return MPI_SUCCESS;
}

int mpi_abi_get_fortran_booleans(int logical_size, void *logical_true, void *logical_false,
                                 int *is_set)
{
    if (logical_size < 1 || logical_size > 16 || logical_size & (logical_size - 1))
        return fail(MPI_ERR_ARG, "no LOGICAL has %d bytes", logical_size);
    TRY(check_pointer(logical_true, "logical_true"));
    TRY(check_pointer(logical_false, "logical_false"));
    memset(logical_false, 0, logical_size);
    memset(logical_true, 0, logical_size);
    ((char *)logical_true)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : logical_size - 1] = 1;
    *is_set = true;
    return MPI_SUCCESS;
}

int mpi_abi_set_fortran(void)
{
    return fail(MPI_ERR_ABI, "Fortran's types are already set; MPI_Abi_get_fortran_info has them");
}

#ifdef ABI_MPICH

/* The three forms of a status are the same five integers. */
static int copy_status(const void *from, void *to)
{
    const void *const both[] = {from, to};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        if (!both[i] || both[i] == MPI_STATUS_IGNORE || both[i] == MPI_F_STATUS_IGNORE ||
            both[i] == MPI_F_STATUSES_IGNORE || both[i] == MPI_F08_STATUS_IGNORE ||
            both[i] == MPI_F08_STATUSES_IGNORE)
            return fail(MPI_ERR_ARG, "a status that is NULL or ignored cannot be converted");
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

int mpi_status_c2f(const MPI_Status *from, MPI_Fint *to)
{
    return copy_status(from, to);
}

int mpi_status_c2f08(const MPI_Status *from, MPI_F08_status *to)
{
    return copy_status(from, to);
}

int mpi_status_f2c(const MPI_Fint *from, MPI_Status *to)
{
    return copy_status(from, to);
}

int mpi_status_f2f08(const MPI_Fint *from, MPI_F08_status *to)
{
    return copy_status(from, to);
}

int mpi_status_f082c(const MPI_F08_status *from, MPI_Status *to)
{
    return copy_status(from, to);
}

int mpi_status_f082f(const MPI_F08_status *from, MPI_Fint *to)
{
    return copy_status(from, to);
}

#endif
