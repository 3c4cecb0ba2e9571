# What build systems and users find an installation by, what is installed, and the packages. No
# installed file names the prefix, so an installation can be moved.

function(dunlin_add_pkg_config name HEADERS LIBRARIES DESCRIPTION)
  configure_file(packaging/dunlin.pc.in lib/pkgconfig/${name}.pc @ONLY)
  list(TRANSFORM ARGN APPEND .pc)
  dunlin_add_aliases(lib/pkgconfig ${name}.pc ${ARGN})
endfunction()

# Build files ask for an MPI by its maker's names. Meson before 1.6 takes Open MPI's over mpicc.
dunlin_add_pkg_config(mpi include -lmpi "MPI for C and C++" mpi-c mpi-cxx mpich ompi ompi-c ompi-cxx)
dunlin_add_pkg_config(mpi-fort include "-lmpifort -lmpi" "MPI for Fortran" ompi-fort)
dunlin_add_pkg_config(mpi_abi include/mpi_abi -lmpi_abi "MPI in the standard ABI")
dunlin_add_pkg_config(dunlin include -ldunlin "The messaging core, without MPI")

configure_file(packaging/modulefile share/modulefiles/dunlin/${PROJECT_VERSION} COPYONLY)
configure_file(packaging/valgrind.supp share/dunlin/valgrind.supp COPYONLY)

file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/man man/*.1)
foreach(page ${pages})
  configure_file(man/${page} share/man/man1/${page} @ONLY)
  # A page serves each of the commands in its NAME line.
  file(STRINGS man/${page} names REGEX " \\\\- " LIMIT_COUNT 1)
  string(REGEX REPLACE " \\\\- .*|\\\\| " "" names "${names}")
  string(REPLACE "," ".1;" names ${names}.1)
  list(REMOVE_ITEM names ${page})
  dunlin_add_aliases(share/man/man1 ${page} ${names})
endforeach()

configure_file(packaging/install.cmake install_files.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install_files.cmake)

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/packaging/generators.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/staging.cmake)
set(CPACK_PACKAGE_NAME dunlin)
set(CPACK_PACKAGE_FILE_NAME dunlin-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Dunlin authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "MPI library that also runs programs built for MPICH")
set(CPACK_PACKAGE_DESCRIPTION "Its launcher, compiler wrappers, headers and libraries, in /opt/dunlin.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libhwloc15, gcc | c-compiler, libc6-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, gfortran, environment-modules, gnuplot-nox | gnuplot, openssh-client, libfabric1")
include(CPack)
