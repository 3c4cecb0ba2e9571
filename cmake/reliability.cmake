# The checks of docs/reliability.md that are not one file each.
file(GLOB sources CONFIGURE_DEPENDS tests/soak/*.c)
dunlin_add_test_program(soak tests/soak/main.c mpi)
target_sources(soak PRIVATE ${sources})
target_include_directories(soak PRIVATE src)
add_dependencies(soak tools)
add_dependencies(job_tests soak)

# A moment of the soak. The remaining arguments are for mpiexec.
function(dunlin_add_soak name seed)
  dunlin_add_run(soak.${name} soak mpiexec ${ARGN} ${emulator} $<TARGET_FILE:soak>
                 --seed ${seed} --seconds 2 --flood 2000 --longest 600000)
endfunction()

dunlin_add_soak(pair 1 -n 2)
dunlin_add_soak(confined 2 -n 4 -genv DUNLIN_CROSS_MEMORY off -genv DUNLIN_UNRECEIVED_LIMIT 64K)
dunlin_add_soak(hosts 3 -launcher fork -hosts a:3,b:2 -n 5)

# The tools must see the library as users have it, which is without a sanitizer.
if(NOT DUNLIN_SANITIZE)
  foreach(tool memcheck helgrind address thread gdb)
    dunlin_add_run(debugging.${tool} tools.actor ${PROJECT_SOURCE_DIR}/tests/debugging/run.sh
                   ${PROJECT_BINARY_DIR} ${tool})
  endforeach()
endif()

# Each file of tests/models includes some of the library's source, and runs it in the checker. That
# takes ThreadSanitizer's place, behind the hooks that GCC makes for it.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT DUNLIN_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_library(checker OBJECT EXCLUDE_FROM_ALL tests/models/checker/search.c tests/models/checker/memory.c)
  target_include_directories(checker PRIVATE src tests)
  add_custom_target(models)
  file(GLOB sources CONFIGURE_DEPENDS tests/models/*.c)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    dunlin_add_test_program(models.${name} ${source} checker lower_folders)
    target_compile_options(models.${name} PRIVATE -fsanitize=thread -Wno-tsan -fno-strict-aliasing
                           --param=tsan-instrument-func-entry-exit=0)
    dunlin_add_run(models.${name} models.${name} models.${name})
    add_dependencies(models models.${name})
  endforeach()
endif()
