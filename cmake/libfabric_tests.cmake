# The tests of the provider and of the ofi link that need no rig.
if(NOT DUNLIN_LIBFABRIC_HEADERS)
  return()
endif()

dunlin_add_test_program(libfabric.provider tests/libfabric/provider.c lower_folders)
add_dependencies(libfabric.provider dunlin-fi)
add_dependencies(cluster_tests dunlin-fi soak)
# With ofi, the provider must take TCP and not itself.
foreach(links shm,tcp ofi)
  dunlin_add_run(libfabric.provider.${links} libfabric.provider env DUNLIN_TRANSPORTS=${links} FI_PROVIDER=dunlin
                 FI_PROVIDER_PATH=$<TARGET_FILE_DIR:dunlin-fi> $<TARGET_FILE:libfabric.provider>)
endforeach()

set(on_ofi -genv DUNLIN_TRANSPORTS ofi -genv FI_PROVIDER tcp)
dunlin_add_soak(ofi 4 -n 3 ${on_ofi})
dunlin_add_test_program(libfabric.adverse tests/libfabric/adverse.c lower_folders)
add_dependencies(libfabric.adverse tools)
foreach(name libfabric.adverse mpi.start_and_end.mpich core.overlap)
  set(size 2)
  if(name MATCHES adverse)
    set(size 3)
  endif()
  dunlin_add_run(${name}.ofi ${name} mpiexec -n ${size} ${on_ofi} $<TARGET_FILE:${name}>)
endforeach()
