#!/bin/bash
# With the module loaded and nothing else said, each build system builds against an installation.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

cmake --install "$build" --prefix "$scratch/first" > /dev/null || fail 'cannot install'
prefix=$scratch/moved
mv first "$prefix"
PATH=${PATH#*:}
unset CC CXX FC MPICC MPICXX MPIFC
# shellcheck source=/dev/null
source /usr/share/modules/init/bash
set +u
module use "$prefix/share/modulefiles" && module load dunlin
set -u
# Meson takes the newest MPI that any of these names leads to.
for name in mpiexec mpicc mpicxx mpic++ mpiCC; do
    same "$(command -v "$name")" "$prefix/bin/$name"
done

cat > in_c.c << 'END'
#include <mpi.h>
#include <stdio.h>
int main(void)
{
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d\n", size * DUNLIN_MPI);
    return MPI_Finalize();
}
END
cp in_c.c in_cpp.cc
cat > in_fortran.f90 << 'END'
use mpi_f08
integer :: ranks
call MPI_Init()
call MPI_Comm_size(MPI_COMM_WORLD, ranks)
print '(i0)', ranks
call MPI_Finalize()
end
END
languages=(c cpp)
[[ ! -e $prefix/bin/mpifort ]] || languages+=(fortran)

quietly() { "$@" > log 2>&1 || fail "$* said: $(< log)"; }

# A wrong MPI would be hidden by the redirector.
check_programs_in() {
    for language in "${languages[@]}"; do
        same "$(ldd "$1/in_$language" | awk '/libmpi/ { print $3 }' | xargs realpath | xargs dirname | uniq)" \
            "$prefix/lib"
        gives '2|2' mpiexec --no-redirect -n 2 "$1/in_$language"
    done
}

declare -A in_cmake=([c]=C [cpp]=CXX [fortran]=Fortran)
declare -A compiler=([c]=cc [cpp]=c++ [fortran]=gfortran) package=([c]=mpi-c [cpp]=mpi-cxx [fortran]=mpi-fort)
printf 'cmake_minimum_required(VERSION 3.20)\nproject(user NONE)\n' > CMakeLists.txt
echo "project('user')" > meson.build
mkdir by_pkg_config
for language in "${languages[@]}"; do
    source=$(echo "in_$language".*) name=${in_cmake[$language]}
    cat >> CMakeLists.txt << END
enable_language($name)
find_package(MPI 5.0 REQUIRED COMPONENTS $name)
add_executable(in_$language $source)
target_link_libraries(in_$language MPI::MPI_$name)
END
    cat >> meson.build << END
add_languages('$language', native: false)
executable('in_$language', '$source', dependencies: dependency('mpi', language: '$language'))
END
    read -ra flags < <(pkg-config --cflags --libs "${package[$language]}")
    quietly "${compiler[$language]}" -o "by_pkg_config/in_$language" "$source" "${flags[@]}"
done
check_programs_in by_pkg_config

quietly cmake -G Ninja -B by_cmake
quietly ninja -C by_cmake
check_programs_in by_cmake
grep -qx "MPIEXEC_EXECUTABLE:FILEPATH=$prefix/bin/mpiexec" by_cmake/CMakeCache.txt || fail 'another mpiexec'

quietly meson setup by_meson
quietly ninja -C by_meson
check_programs_in by_meson

mkdir by_autoconf && cd by_autoconf || exit
cat > configure.ac << END
AC_INIT([user], [1])
AC_PROG_CC
AC_PROG_CXX
$([[ ${languages[2]-} ]] && echo AC_PROG_FC)
AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([no MPI])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
cat > Makefile.in << 'END'
%: ../%.c ; @CC@ -o $@ $<
%: ../%.cc ; @CXX@ -o $@ $<
%: ../%.f90 ; @FC@ -o $@ $<
END
quietly autoconf
quietly ./configure CC=mpicc CXX=mpicxx FC=mpifort
quietly make "${languages[@]/#/in_}"
check_programs_in .
