#!/bin/bash
# The library has every symbol that the modules can lead a program to import, under MPICH's names.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

nm -D --defined-only "$build/lib/libmpifort.so.12" | awk '{ print $3 }' | sort > exported
missing() { sort -u | comm -23 - exported | paste -sd ' '; }

modules=$build/glue/fortran/modules.f90
sed -nE 's/^ *(subroutine|function) (\w+)\(.*/\L\2_/p' "$modules" | grep -v _function > declared
(($(wc -l < declared) > 2000)) || fail 'the modules declare too little'
same "$(missing < declared)" ''

# Only the tables of types refer to what is left out here.
mpifort -std=f2018 -w -fno-sanitize=all -c "$modules"
same "$(nm -g --defined-only modules.o | awk '!/def_init|___copy/ { print $3 }' | missing)" ''

# One of each form that programs built for MPICH 4.0 to 5.0 import.
same "$(missing << 'END'
mpi_send
mpi_send_
mpi_send__
MPI_SEND
pmpi_send_
mpi_send_f08ts_
mpi_send_c_f08ts_
mpi_send_f08ts_large_
pmpir_send_f08ts_
mpi_type_get_envelope_c_f08_
mpi_alloc_mem_cptr_
mpix_comm_agree_
mpi_comm_dup_fn_
mpirinitf_
MPIR_F_MPI_IN_PLACE
__mpi_constants_MOD_commeq
__mpi_sizeofs_MOD_mpi_sizeof_r8v
__mpi_f08_types_MOD_mpi_request_neq
__mpi_f08_types_MOD_mpi_status_f2f08
__mpi_f08_callbacks_MOD_mpi_win_null_copy_fn
END
)" ''

# The header is standard Fortran in either form, and has MPICH's values where they are not C's.
cat > values.f << 'END'
      include 'mpif.h'
      print '(i0)', MPI_TAG_UB, MPI_MAX_ERROR_STRING, MPI_DOUBLE_INT
      end
END
mpifort -std=f95 -Wall -Werror -fsyntax-only -ffree-form values.f || fail 'not in free form'
mpifort -std=f95 -Wall -Werror -no-pie -o values values.f || fail 'not in fixed form'
gives '-1946157055|1681915906|511' ./values

# A program that names Debian's library, spells names in another way and has wide integers runs.
cat > other.f << 'END'
      include 'mpif.h'
      integer(MPI_INTEGER_KIND) n, ierror
      call MPI_INIT(ierror)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, n, ierror)
      call MPI_ALLREDUCE(MPI_IN_PLACE, n, 1_4, MPI_INTEGER, MPI_SUM,
     &     MPI_COMM_WORLD, ierror)
      print '(i0)', n
      call MPI_FINALIZE(ierror)
      end
END
printf 'void mpi_%s__(void) {}\n' init comm_size allreduce finalize > stub.c
echo 'int mpipriv1_[7];' >> stub.c
cc -shared -Wl,-soname,libmpichfort.so.12 -o libmpichfort.so.12 stub.c
${DUNLIN_FC:-gfortran} -fsecond-underscore -fdefault-integer-8 -I"$build/include" \
    -o other other.f libmpichfort.so.12
gives '4|4' mpiexec -n 2 ./other
