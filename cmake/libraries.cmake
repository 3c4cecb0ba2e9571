# Each library holds its own copy of the lower folders, so a rank loads one file besides libc.
include(cmake/mpi_glue.cmake)

# Only its headers are needed to build: the library is loaded by the jobs that use it.
find_path(DUNLIN_LIBFABRIC_HEADERS rdma/providers/fi_prov.h DOC "The include folder of libfabric")
if(DUNLIN_LIBFABRIC_HEADERS)
  include_directories(SYSTEM ${DUNLIN_LIBFABRIC_HEADERS})
  add_compile_definitions(DUNLIN_HAS_LIBFABRIC)
else()
  message(NOTICE "libfabric's headers are missing, so there will be no ofi link and no provider")
endif()

find_path(DUNLIN_VERBS_HEADERS infiniband/verbs.h DOC "The include folder of libibverbs")
if(DUNLIN_VERBS_HEADERS)
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_INCLUDES ${DUNLIN_VERBS_HEADERS})
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_symbol_exists(ibv_is_fork_initialized infiniband/verbs.h DUNLIN_HAS_VERBS)
  unset(CMAKE_TRY_COMPILE_TARGET_TYPE)
endif()
if(DUNLIN_HAS_VERBS)
  include_directories(SYSTEM ${DUNLIN_VERBS_HEADERS})
  add_compile_definitions(DUNLIN_HAS_VERBS)
else()
  message(NOTICE "The headers of libibverbs 35 or later are missing, so there will be no verbs link")
endif()

# Compiles the given folders of src/ once. The objects also hold machine code, so that programs
# can link to them without link-time optimisation.
function(dunlin_add_folders target)
  list(TRANSFORM ARGN REPLACE ".+" "src/\\0/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  if(NOT DUNLIN_LIBFABRIC_HEADERS)
    list(FILTER sources EXCLUDE REGEX "/src/link/ofi/[^/]+$")
  endif()
  if(NOT DUNLIN_HAS_VERBS)
    list(FILTER sources EXCLUDE REGEX "/src/link/verbs/[^/]+$")
  endif()
  add_library(${target} OBJECT ${sources} src/base/compiler.h)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  dunlin_compile_as_library(${target})
  target_compile_options(${target} PRIVATE $<${lto}:-ffat-lto-objects>)
endfunction()

dunlin_add_folders(base_objects base)
dunlin_add_folders(core_objects job memory layout link core)
dunlin_add_folders(upper_objects coll rma io)

add_library(lower_folders STATIC)
target_link_libraries(lower_folders PRIVATE base_objects core_objects upper_objects)
target_include_directories(lower_folders INTERFACE src include)
target_link_libraries(lower_folders INTERFACE ${CMAKE_DL_LIBS})
target_link_options(lower_folders INTERFACE $<${lto}:-fno-lto>)

# An empty library; see src/memory/cuda_driver.c.
add_library(dunlin_marker MODULE tools/marker.c)
target_compile_options(dunlin_marker PRIVATE -fno-sanitize=all)
set_target_properties(dunlin_marker PROPERTIES LINK_OPTIONS "-nostdlib;LINKER:-z,noseparate-code,-z,norelro")

# Threads and destructors of a library may outlive a dlclose, hence nodelete.
function(dunlin_add_library target version exports)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/${exports})
  add_library(${target} SHARED ${ARGN})
  dunlin_compile_as_library(${target})
  add_dependencies(${target} dunlin_marker)
  set_target_properties(${target} PROPERTIES SOVERSION ${version} LINK_DEPENDS ${exports})
  target_link_libraries(${target} PRIVATE base_objects core_objects ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:-z,nodelete ${no_undefined} LINKER:--version-script=${exports})
endfunction()

function(dunlin_add_mpi_library target version abi)
  file(GLOB sources CONFIGURE_DEPENDS src/mpi/*.c)
  dunlin_add_library(${target} ${version} mpi.exports ${sources})
  target_link_libraries(${target} PRIVATE upper_objects)
  dunlin_add_glue(${target} ${abi})
endfunction()

dunlin_add_library(dunlin 0 dunlin.exports)
dunlin_add_mpi_library(mpi 12 mpich)
dunlin_add_mpi_library(mpi_abi 1 standard)
target_include_directories(mpi INTERFACE ${PROJECT_BINARY_DIR}/include)
target_include_directories(mpi_abi INTERFACE ${PROJECT_BINARY_DIR}/include/mpi_abi)
configure_file(include/dunlin.h include/dunlin.h COPYONLY)

if(DUNLIN_LIBFABRIC_HEADERS)
  file(GLOB sources CONFIGURE_DEPENDS src/provider/*.c)
  # It takes the reduction kernels as machine code: they would double its time to link, for nothing.
  set(kernels "$<FILTER:$<TARGET_OBJECTS:upper_objects>,INCLUDE,/coll/kernel\\.c>")
  add_custom_command(OUTPUT kernels.o DEPENDS ${kernels} VERBATIM
                     COMMAND ${CMAKE_OBJCOPY} --remove-section .gnu.lto_* ${kernels} kernels.o)
  dunlin_add_library(dunlin-fi 0 provider.exports ${sources} kernels.o)
  set_target_properties(dunlin-fi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric)
  set_property(TARGET dunlin-fi PROPERTY SOVERSION)
endif()

# Links from each of the other arguments to FILE, in the given FOLDER of the build tree.
function(dunlin_add_aliases folder file)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  foreach(alias ${ARGN})
    file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/${folder}/${alias} SYMBOLIC)
  endforeach()
endfunction()

# The names under which MPICH, Debian and MVAPICH 4 ship the same ABI; see tools/redirect.h. Their
# C++ wrappers add a library to every program, though hardly any uses it.
dunlin_add_aliases(lib libmpi.so.12 libmpi.so.0 libmpich.so libmpich.so.12
                   libmpicxx.so libmpicxx.so.0 libmpicxx.so.12 libmpichcxx.so libmpichcxx.so.12)
