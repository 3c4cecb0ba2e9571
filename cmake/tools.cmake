# mpiexec, the loader's auditor that it gives to ranks, and the compiler wrappers.
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS tools/mpiexec/*.c)
add_executable(mpiexec ${sources})
target_include_directories(mpiexec SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_link_libraries(mpiexec PRIVATE lower_folders)
dunlin_add_aliases(bin mpiexec mpirun)

# It links to nothing, so it takes no flag that would have the compiler call a library.
add_library(dunlin_redirect MODULE tools/redirect.c)
target_include_directories(dunlin_redirect PRIVATE src)
target_compile_options(dunlin_redirect PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all)
set_target_properties(dunlin_redirect PROPERTIES LINK_OPTIONS
                      "-nostdlib;LINKER:-z,defs,-z,noseparate-code,-z,norelro")

add_executable(dunlin_refuse tools/refuse.c)
target_link_libraries(dunlin_refuse PRIVATE lower_folders)
set_target_properties(dunlin_refuse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

function(dunlin_add_wrapper name COMPILER_VARIABLE COMPILER HEADERS LIBRARY)
  configure_file(tools/compiler_wrapper.sh bin/${name} @ONLY)
endfunction()

dunlin_add_wrapper(mpicc CC cc include mpi)
dunlin_add_wrapper(mpicxx CXX c++ include mpi)
dunlin_add_wrapper(mpicc_abi CC cc include/mpi_abi mpi_abi)
dunlin_add_wrapper(mpicxx_abi CXX c++ include/mpi_abi mpi_abi)
dunlin_add_aliases(bin mpicxx mpic++)

add_custom_target(tools DEPENDS mpiexec dunlin_redirect dunlin_refuse)
