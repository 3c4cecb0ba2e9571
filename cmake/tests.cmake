# Every file in a folder of tests/ is a test; the target `tests` builds them all.
#
#   unit/X.c               one process, cmocka, the lower folders   target unit.X
#   core/X.c               a job on the lower folders               target core.X
#   mpi/X.c, regressions/  a job, in each ABI                       targets mpi.X.mpich, mpi.X.standard
#   tools/X.sh             a script, given the build tree
#   cluster/X.sh           the same, on a rig; only `ctest -C cluster` runs it   target cluster_tests
#   cluster/X.c            a program for those scripts              target cluster.X
#   package/X.sh           a script too, but not under sanitizers
#   fortran/X              a script, or a program that mpifort builds when it is run   target fortran
#
# Comment lines in a job's source say how it runs:
#
#   /* ranks: 1 2 5 */          once with each of these sizes
#   /* also with: NAME=VALUE */ and again with that in the environment
#   /* threaded */              labels it for ThreadSanitizer, in MPICH's ABI
#
# Sanitizers are slow, so under them a variant runs with one size only, and the standard ABI, which is
# the same source, with the tests in which it differs most.
enable_testing()
add_custom_target(tests)
add_custom_target(threaded_tests)
add_custom_target(job_tests)
set(emulator ${CMAKE_CROSSCOMPILING_EMULATOR})

function(dunlin_add_test_program target source)
  add_executable(${target} EXCLUDE_FROM_ALL ${source})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${target} PRIVATE tests tests/support)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(${target} PRIVATE ${ARGN} m)
  add_dependencies(tests ${target})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} threaded REGEX "/\\* threaded \\*/")
  if(threaded AND NOT target MATCHES "standard$")
    add_dependencies(threaded_tests ${target})
    set_target_properties(${target} PROPERTIES LABELS threaded)
  endif()
endfunction()

# Runs the rest of the arguments as the test NAME of the program TARGET.
function(dunlin_add_run name target)
  add_test(NAME ${name} COMMAND ${ARGN})
  get_property(labels TARGET ${target} PROPERTY LABELS)
  set_tests_properties(${name} PROPERTIES TIMEOUT 180 LABELS "${labels}" ENVIRONMENT "DUNLIN_RAILS=lo;${test_environment}")
endfunction()

# Sets RESULT to what follows "/* KEY: " on each such line of SOURCE.
function(dunlin_read_directive result source key)
  file(STRINGS ${source} lines REGEX "/\\* ${key}: .* \\*/")
  list(TRANSFORM lines REPLACE ".*/\\* ${key}: (.*) \\*/.*" "\\1")
  set(${result} ${lines} PARENT_SCOPE)
endfunction()

function(dunlin_add_job target source library)
  dunlin_add_test_program(${target} ${source} ${library})
  add_dependencies(${target} tools)
  add_dependencies(job_tests ${target})
  dunlin_read_directive(sizes ${source} "ranks")
  dunlin_read_directive(variants ${source} "also with")
  if(NOT sizes)
    message(WARNING "${source} has no line such as /* ranks: 2 */")
  endif()
  separate_arguments(sizes UNIX_COMMAND "${sizes}")
  foreach(size ${sizes})
    set(job ${emulator} ${PROJECT_BINARY_DIR}/bin/mpiexec -n ${size} ${emulator} $<TARGET_FILE:${target}>)
    dunlin_add_run(${target}.n${size} ${target} ${job})
    foreach(variant ${variants})
      if(variant MATCHES "TRANSPORTS" AND (size EQUAL 1 OR target MATCHES "standard$"))
        continue() # neither would tell anything new about a link
      endif()
      separate_arguments(environment UNIX_COMMAND ${variant})
      string(REPLACE " " "." suffix ${variant})
      dunlin_add_run(${target}.n${size}.${suffix} ${target} env ${environment} ${job})
    endforeach()
    if(DUNLIN_SANITIZE AND size GREATER 1)
      unset(variants)
    endif()
  endforeach()
endfunction()

dunlin_add_test_program(tools.actor tests/tools/actor.c mpi)
add_dependencies(tools.actor tools mpi_abi dunlin)
if(DUNLIN_SANITIZE)
  set(compilers "DUNLIN_CC=cc -fsanitize=${DUNLIN_SANITIZE}" "DUNLIN_CXX=c++ -fsanitize=${DUNLIN_SANITIZE}")
endif()

file(GLOB sources CONFIGURE_DEPENDS tests/unit/*.c tests/core/*.c tests/mpi/*.c
     tests/regressions/*.c tests/tools/*.sh tests/package/*.sh)
if(DUNLIN_SANITIZE)
  list(FILTER sources EXCLUDE REGEX "/tests/package/[^/]+$")
endif()
foreach(source ${sources})
  string(REGEX REPLACE ".*/([^/]+)/([^/]+)\\.[a-z]+$" "\\1.\\2" name ${source})
  if(name MATCHES "^unit")
    dunlin_add_test_program(${name} ${source} lower_folders cmocka)
    dunlin_add_run(${name} ${name} ${name})
  elseif(name MATCHES "^core")
    dunlin_add_job(${name} ${source} lower_folders)
  elseif(name MATCHES "^(tools|package)")
    dunlin_add_run(${name} tools.actor env ${compilers} ${source} ${PROJECT_BINARY_DIR})
  else()
    dunlin_add_job(${name}.mpich ${source} mpi)
    if(NOT DUNLIN_SANITIZE OR name MATCHES "^mpi.(attributes|conversion|errors|point_to_point)$")
      dunlin_add_job(${name}.standard ${source} mpi_abi)
    endif()
  endif()
endforeach()

if(DUNLIN_FC)
  add_dependencies(tests fortran)
  if(DUNLIN_SANITIZE)
    list(APPEND compilers "DUNLIN_FC=${DUNLIN_FC} -fsanitize=${DUNLIN_SANITIZE}")
  endif()
  file(GLOB sources CONFIGURE_DEPENDS tests/fortran/*)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    set(command ${PROJECT_SOURCE_DIR}/tests/support/fortran.sh ${PROJECT_BINARY_DIR} ${source})
    if(source MATCHES "\\.sh$")
      set(command ${source} ${PROJECT_BINARY_DIR})
    endif()
    dunlin_add_run(fortran.${name} tools.actor env ${compilers} ${command})
  endforeach()
endif()

add_custom_target(cluster_tests DEPENDS tools.actor)
file(GLOB sources CONFIGURE_DEPENDS tests/cluster/*.c tests/cluster/*.sh)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  if(source MATCHES "\\.c$")
    dunlin_add_test_program(cluster.${name} ${source} mpi)
    add_dependencies(cluster_tests cluster.${name})
  else()
    add_test(NAME cluster.${name} CONFIGURATIONS cluster COMMAND ${source} ${PROJECT_BINARY_DIR})
    set_tests_properties(cluster.${name} PROPERTIES TIMEOUT 180)
  endif()
endforeach()
