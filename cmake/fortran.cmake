# Fortran's bindings. The library is all C, so programs built elsewhere run even if there is no
# gfortran here. Only the modules and mpifort need one.
find_program(DUNLIN_FC gfortran DOC "gfortran, or OFF to make no modules")

set(fortran ${PROJECT_SOURCE_DIR}/src/fortran)
set(signatures ${PROJECT_SOURCE_DIR}/src/mpi/signatures)
set(glue ${PROJECT_BINARY_DIR}/glue/fortran)
set(include ${PROJECT_BINARY_DIR}/include)

file(GLOB chapters CONFIGURE_DEPENDS ${signatures}/*.txt)
file(GLOB inputs CONFIGURE_DEPENDS ${signatures}/*.py ${fortran}/generator/*.py ${fortran}/modules/*)
list(TRANSFORM chapters REPLACE ".*/(.*)\\.txt" "${glue}/\\1.c" OUTPUT_VARIABLE procedures)
add_custom_command(
  OUTPUT ${glue}/stamp
  BYPRODUCTS ${include}/mpif.h ${glue}/modules.f90 ${glue}/handles.c ${procedures}
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${signatures} ${DUNLIN_PYTHON} -B
          ${fortran}/generator/generate_fortran.py ${include}/mpif.h ${glue}
  COMMAND ${CMAKE_COMMAND} -E touch ${glue}/stamp
  DEPENDS ${chapters} ${inputs} ${PROJECT_SOURCE_DIR}/src/mpi/abi/mpich/constants.h
  COMMENT "Generating the glue of Fortran")
add_custom_target(glue_fortran DEPENDS ${glue}/stamp)

file(GLOB sources CONFIGURE_DEPENDS ${fortran}/libmpi/*.c)
target_sources(mpi PRIVATE ${sources})

file(GLOB sources CONFIGURE_DEPENDS ${fortran}/*.c)
add_library(mpifort SHARED ${sources} ${procedures} ${glue}/handles.c)
add_dependencies(mpifort glue_fortran)
dunlin_compile_as_library(mpifort)
set_target_properties(mpifort PROPERTIES SOVERSION 12)
target_include_directories(mpifort PRIVATE src/mpi/abi/mpich)
# Its aliases are made in assembly, which link-time optimisation would part from their functions.
target_compile_options(mpifort PRIVATE -fno-lto)
if(DUNLIN_SANITIZE) # the procedures only pass arguments on, and are very many
  set_source_files_properties(${procedures} PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O0")
endif()
target_link_libraries(mpifort PUBLIC mpi)
target_link_options(mpifort PRIVATE LINKER:-z,nodelete ${no_undefined})
dunlin_add_aliases(lib libmpifort.so.12 libmpifort.so.0 libmpichfort.so libmpichfort.so.12)

add_custom_target(fortran ALL DEPENDS mpifort)
if(DUNLIN_FC)
  # Each of the two holds all that it takes from the other modules.
  add_custom_command(
    OUTPUT ${include}/mpi.mod ${include}/mpi_f08.mod
    COMMAND ${DUNLIN_FC} -fsyntax-only modules.f90
    COMMAND ${CMAKE_COMMAND} -E copy mpi.mod mpi_f08.mod mpi_f08_types.mod ${include}
    DEPENDS ${glue}/modules.f90
    WORKING_DIRECTORY ${glue}
    COMMENT "Compiling the modules of Fortran")
  add_custom_target(fortran_modules DEPENDS ${include}/mpi.mod)
  add_dependencies(fortran_modules glue_fortran)
  add_dependencies(fortran fortran_modules)
else()
  message(NOTICE "No gfortran: mpifort and the modules mpi and mpi_f08 will not be built")
endif()
