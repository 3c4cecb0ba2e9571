# Jobs in hard places, and jobs that are killed; see docs/reliability.md.
dunlin_add_test_program(hardship.deny tests/hardship/deny.c)
dunlin_add_test_program(hardship.worker tests/hardship/worker.c mpi)
add_dependencies(hardship.worker hardship.deny tools.actor)
foreach(name places neighbour death)
  dunlin_add_run(hardship.${name} hardship.worker env SANITIZERS=${DUNLIN_SANITIZE}
                 ${PROJECT_SOURCE_DIR}/tests/hardship/${name}.sh ${PROJECT_BINARY_DIR})
endforeach()
