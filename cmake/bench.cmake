# The simulator of collectives, which is not installed.
file(GLOB sources CONFIGURE_DEPENDS bench/simulator/*.c)
add_executable(simulate EXCLUDE_FROM_ALL ${sources})
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(simulate PRIVATE lower_folders m)
add_dependencies(tests simulate)
