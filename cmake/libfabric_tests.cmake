# The tests of the provider and of the ofi link that need no rig.
if(NOT DUNLIN_LIBFABRIC_HEADERS)
  return()
endif()

dunlin_add_test_program(provider.calls tests/provider/calls.c lower_folders)
add_dependencies(provider.calls dunlin-fi)
add_dependencies(cluster_tests dunlin-fi)
# With ofi, the provider must take TCP and not itself.
foreach(links shm,tcp ofi)
  dunlin_add_run(provider.calls.${links} provider.calls env DUNLIN_TRANSPORTS=${links} FI_PROVIDER=dunlin
                 FI_PROVIDER_PATH=$<TARGET_FILE_DIR:dunlin-fi> $<TARGET_FILE:provider.calls>)
endforeach()

set(on_ofi -genv DUNLIN_TRANSPORTS ofi -genv FI_PROVIDER tcp)
dunlin_add_soak(ofi 4 -n 3 ${on_ofi})
foreach(name mpi.dynamic_spawn.mpich core.overlap)
  dunlin_add_run(${name}.ofi ${name} mpiexec -n 2 ${on_ofi} $<TARGET_FILE:${name}>)
endforeach()
