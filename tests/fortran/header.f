! mpif.h in fixed form, with the calls of MPI-1 that old programs make.
      program header
      use checks
      implicit none
      include 'mpif.h'
      integer ierr, me, total, pair(2), lengths(2), places(2), types(2)
      integer newtype, extent, key, copy, value
      integer(kind=MPI_ADDRESS_KIND) address(1)
      double precision half, start
      logical found
      volatile pair

      call MPI_INIT(ierr)
      start = MPI_WTIME()
      call MPI_COMM_RANK(MPI_COMM_WORLD, me, ierr)
      total = me
      call MPI_ALLREDUCE(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM,
     &     MPI_COMM_WORLD, ierr)
      call MPI_ALLREDUCE(me / 2d0, half, 1, MPI_DOUBLE_PRECISION,
     &     MPI_MAX, MPI_COMM_WORLD, ierr)
      call check(total .eq. 3 .and. half .eq. 1, 'reductions')

      pair = me
      call MPI_GET_ADDRESS(pair, address, ierr)
      address(1) = MPI_AINT_ADD(address(1), 4_MPI_ADDRESS_KIND)
      call MPI_TYPE_CREATE_HINDEXED(1, [1], address, MPI_INTEGER,
     &     newtype, ierr)
      call MPI_TYPE_COMMIT(newtype, ierr)
      call MPI_BCAST(MPI_BOTTOM, 1, newtype, 2, MPI_COMM_WORLD, ierr)
      call check(pair(1) .eq. me .and. pair(2) .eq. 2, 'MPI_BOTTOM')
      call MPI_TYPE_FREE(newtype, ierr)

      call MPI_ADDRESS(pair(1), places(1), ierr)
      call MPI_ADDRESS(pair(2), places(2), ierr)
      places = [-8, places(2) - places(1)]
      lengths = 1
      types = MPI_INTEGER
      call MPI_TYPE_STRUCT(2, lengths, places, types, newtype, ierr)
      call MPI_TYPE_EXTENT(newtype, extent, ierr)
      call MPI_TYPE_LB(newtype, value, ierr)
      call check(extent .eq. 16 .and. value .eq. -8, 'MPI_TYPE_STRUCT')
      call MPI_TYPE_FREE(newtype, ierr)

      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &     ierr)
      call MPI_ATTR_PUT(MPI_COMM_SELF, key, -5, ierr)
      call MPI_COMM_DUP(MPI_COMM_SELF, copy, ierr)
      pair = 9
      call MPI_ATTR_GET(copy, key, pair(1), found, ierr)
      call check(found .and. all(pair .eq. [-5, 9]), 'MPI_ATTR_GET')
      call MPI_COMM_GET_ATTR(copy, key, address, found, ierr)
      call check(address(1) .eq. -5, 'a widened attribute')
      call MPI_COMM_FREE(copy, ierr)
      call MPI_KEYVAL_FREE(key, ierr)

      call MPI_PCONTROL(1)
      call check(MPI_WTIME() .gt. start, 'MPI_WTIME')
      call MPI_FINALIZE(ierr)
      call check(ierr .eq. MPI_SUCCESS, 'MPI_FINALIZE')
      end
