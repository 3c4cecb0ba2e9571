# mpiexec and dunlin-run, the loader's auditor that they give to ranks, and the compiler wrappers.
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS tools/mpiexec/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(launcher STATIC ${sources})
target_include_directories(launcher SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_link_libraries(launcher PUBLIC lower_folders)
add_executable(mpiexec tools/mpiexec/main.c)
target_link_libraries(mpiexec PRIVATE launcher)
dunlin_add_aliases(bin mpiexec mpirun)

add_executable(dunlin-run tools/dunlin_run.c)
target_link_libraries(dunlin-run PRIVATE launcher)

# It links to nothing, so it takes no flag that would have the compiler call a library.
add_library(dunlin_redirect MODULE tools/redirect.c)
target_include_directories(dunlin_redirect PRIVATE src)
target_compile_options(dunlin_redirect PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all)
set_target_properties(dunlin_redirect PROPERTIES LINK_OPTIONS
                      "-nostdlib;LINKER:-z,defs,-z,noseparate-code,-z,norelro")

add_executable(dunlin_refuse tools/refuse.c)
target_link_libraries(dunlin_refuse PRIVATE lower_folders)
set_target_properties(dunlin_refuse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The remaining arguments are other names for it.
function(dunlin_add_wrapper name LANGUAGE COMPILER HEADERS LIBRARIES)
  configure_file(tools/compiler_wrapper.sh bin/${name} @ONLY)
  dunlin_add_aliases(bin ${name} ${ARGN})
endfunction()

dunlin_add_wrapper(mpicc CC cc include -lmpi)
dunlin_add_wrapper(mpicxx CXX c++ include -lmpi mpic++ mpiCC) # Meson tries all three names
dunlin_add_wrapper(mpicc_abi CC cc include/mpi_abi -lmpi_abi)
dunlin_add_wrapper(mpicxx_abi CXX c++ include/mpi_abi -lmpi_abi)
if(DUNLIN_FC)
  cmake_path(GET DUNLIN_FC FILENAME compiler)
  dunlin_add_wrapper(mpifort FC ${compiler} include "-lmpifort -lmpi" mpif90 mpif77)
endif()

add_executable(dunlin-info tools/info/main.c tools/info/links.c tools/columns.c)
target_link_libraries(dunlin-info PRIVATE lower_folders m)

add_custom_target(tools DEPENDS mpiexec dunlin-run dunlin-info dunlin_redirect dunlin_refuse)
