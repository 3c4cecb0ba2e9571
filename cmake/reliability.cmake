# The checks of docs/reliability.md that are not one file each.
file(GLOB sources CONFIGURE_DEPENDS tests/soak/*.c)
dunlin_add_test_program(soak tests/soak/main.c mpi)
target_sources(soak PRIVATE ${sources})
target_include_directories(soak PRIVATE src)
add_dependencies(soak tools)

# A moment of the soak. The remaining arguments are for mpiexec.
function(dunlin_add_soak name seed)
  dunlin_add_run(soak.${name} soak mpiexec ${ARGN} $<TARGET_FILE:soak>
                 --seed ${seed} --seconds 2 --flood 2000 --longest 600000)
endfunction()

dunlin_add_soak(pair 1 -n 2)
dunlin_add_soak(confined 2 -n 4 -genv DUNLIN_CROSS_MEMORY off -genv DUNLIN_UNRECEIVED_LIMIT 64K)
dunlin_add_soak(hosts 3 -launcher fork -hosts a:3,b:2 -n 5)
