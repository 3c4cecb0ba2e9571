# The simulator of collectives, which is not installed.
file(GLOB sources CONFIGURE_DEPENDS bench/simulator/*.c)
add_executable(simulate EXCLUDE_FROM_ALL ${sources})
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(simulate PRIVATE lower_folders m)
add_dependencies(tests simulate)

# dunlin-bench takes only the ceilings, and what they read with, from the library's folders, so that it
# also builds with other MPIs; see `make bench-for`.
find_library(DUNLIN_JANSSON jansson DOC "Jansson, the JSON library")
find_path(DUNLIN_JANSSON_HEADERS jansson.h DOC "The include folder of Jansson")
if(NOT DUNLIN_JANSSON OR NOT DUNLIN_JANSSON_HEADERS)
  message(NOTICE "Jansson is missing, so there will be no dunlin-bench")
  return()
endif()

# The parts that need no MPI.
file(GLOB results CONFIGURE_DEPENDS tools/bench/*.c)
set(sources ${results})
list(FILTER results INCLUDE REGEX "/(differences|evidence|page|plot|run|table)\\.c$")
list(REMOVE_ITEM sources ${results})
file(GLOB ceilings CONFIGURE_DEPENDS src/base/ceiling*.c src/base/system_text.c)
add_library(bench_results STATIC ${results} ${ceilings} tools/columns.c)
target_include_directories(bench_results PUBLIC src)
target_include_directories(bench_results SYSTEM PUBLIC ${DUNLIN_JANSSON_HEADERS})
target_link_libraries(bench_results PUBLIC ${DUNLIN_JANSSON} m)

# A run path of the new kind gives way to LD_LIBRARY_PATH, which is how another library is chosen.
add_executable(dunlin-bench ${sources})
target_link_libraries(dunlin-bench PRIVATE bench_results mpi ${CMAKE_DL_LIBS})
target_link_options(dunlin-bench PRIVATE LINKER:--enable-new-dtags)

add_library(faulty MODULE EXCLUDE_FROM_ALL tests/bench/faulty.c)
target_link_libraries(faulty PRIVATE mpi)
set_target_properties(faulty PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(tests faulty dunlin-bench stand_in_driver)
add_dependencies(cluster_tests dunlin-bench)

dunlin_add_test_program(bench.results tests/bench/results.c bench_results cmocka)
dunlin_add_run(bench.results bench.results bench.results ${PROJECT_SOURCE_DIR}/tests/bench/version_1.json)
file(GLOB scripts CONFIGURE_DEPENDS tests/bench/*.sh)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  dunlin_add_run(bench.${name} faulty ${script} ${PROJECT_BINARY_DIR})
endforeach()

# Instruction counts mean something only for the compiler and the flags that releases have.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT DUNLIN_SANITIZE
   AND NOT CMAKE_CROSSCOMPILING)
  dunlin_add_test_program(counts.instructions tests/counts/instructions.c mpi)
  add_dependencies(counts.instructions tools)
  dunlin_add_run(counts.instructions counts.instructions
                 ${PROJECT_SOURCE_DIR}/tests/counts/instructions.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(counts.instructions PROPERTIES SKIP_RETURN_CODE 77)
endif()
