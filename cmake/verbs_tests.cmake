# The tests of the verbs link that need no adapter. tests/cluster/verbs.sh runs it on Soft-RoCE.
add_library(verbs_model MODULE EXCLUDE_FROM_ALL tests/verbs/model.c)
target_include_directories(verbs_model PRIVATE tests)
set_target_properties(verbs_model PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/verbs
                      OUTPUT_NAME ibverbs SUFFIX .so.1)

add_dependencies(tools.actor verbs_model)

foreach(name channel ports memory bounds traffic)
  dunlin_add_test_program(verbs.${name} tests/verbs/${name}.c lower_folders)
  add_dependencies(verbs.${name} verbs_model tools)
endforeach()
dunlin_add_run(verbs.channel verbs.channel verbs.channel)
dunlin_add_run(verbs.ports verbs.ports verbs.ports)
dunlin_add_run(verbs.faults verbs.traffic ${PROJECT_SOURCE_DIR}/tests/verbs/faults.sh ${PROJECT_BINARY_DIR})

# Runs TARGET on the model, with HARM (which may be empty) in the environment and further arguments.
function(dunlin_add_model_run name target size harm)
  add_dependencies(${target} verbs_model)
  dunlin_add_run(verbs.${name} ${target} ${PROJECT_SOURCE_DIR}/tests/rigs/verbs_model.sh ${PROJECT_BINARY_DIR}
                 env ${harm} ${PROJECT_BINARY_DIR}/bin/mpiexec -n ${size} $<TARGET_FILE:${target}> ${ARGN})
endfunction()

dunlin_add_model_run(memory verbs.memory 2 VERBS_MODEL_LOCKABLE=7800000)
dunlin_add_model_run(bounds verbs.bounds 5 "")
dunlin_add_model_run(spawn mpi.dynamic_spawn.mpich 2 "")
dunlin_add_model_run(windows mpi.win_passive.mpich 3 VERBS_MODEL_FAIL_AFTER=10)
dunlin_add_model_run(buffered mpi.buffered_sends.mpich 2 VERBS_MODEL_LOSS=10)
dunlin_add_model_run(threads mpi.point_to_point_threads.mpich 2 "")
dunlin_add_model_run(soak soak 3 VERBS_MODEL_LOSS=5 --seed 4 --seconds 1 --flood 500 --longest 600000)

if(TARGET counts.instructions)
  dunlin_add_test_program(verbs.counts tests/verbs/counts.c mpi)
  add_dependencies(verbs.counts verbs_model tools)
  dunlin_add_run(verbs.counts verbs.counts ${PROJECT_SOURCE_DIR}/tests/verbs/counts.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(verbs.counts PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_dependencies(cluster_tests verbs.memory verbs.bounds verbs.traffic soak)
