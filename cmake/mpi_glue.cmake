# Makes mpi.h and the entries of the MPI functions from the table in src/mpi/signatures.
find_program(DUNLIN_PYTHON python3 REQUIRED)

# Builds the library TARGET in the given ABI: mpich or standard.
function(dunlin_add_glue target abi)
  set(mpi ${PROJECT_SOURCE_DIR}/src/mpi)
  set(glue ${PROJECT_BINARY_DIR}/glue/${abi})
  set(include ${PROJECT_BINARY_DIR}/include)
  if(abi STREQUAL "standard")
    string(APPEND include /mpi_abi)
  endif()

  file(GLOB chapters CONFIGURE_DEPENDS ${mpi}/signatures/*.txt)
  file(GLOB inputs CONFIGURE_DEPENDS ${mpi}/signatures/*.py ${mpi}/abi/*.h* ${mpi}/abi/${abi}/*.h)
  file(GLOB objects CONFIGURE_DEPENDS ${mpi}/abi/${abi}/*.c)
  list(TRANSFORM chapters REPLACE ".*/(.*)\\.txt" "${glue}/\\1.c" OUTPUT_VARIABLE entries)

  # The generator leaves unchanged files alone, so only the stamp says when it last ran.
  add_custom_command(
    OUTPUT ${glue}/stamp
    BYPRODUCTS ${include}/mpi.h ${glue}/mpi/bodies.h ${entries}
    COMMAND ${DUNLIN_PYTHON} -B ${mpi}/signatures/generate.py ${abi} ${include}/mpi.h ${glue}
    COMMAND ${CMAKE_COMMAND} -E touch ${glue}/stamp
    DEPENDS ${chapters} ${inputs}
    COMMENT "Generating the glue of the ${abi} ABI")
  add_custom_target(glue_${abi} DEPENDS ${glue}/stamp)

  # All of an entry stays under its name, by which mpi/caller.c finds it on the stack.
  set_source_files_properties(${entries} PROPERTIES COMPILE_OPTIONS
                              $<$<C_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
  add_dependencies(${target} glue_${abi})
  target_sources(${target} PRIVATE ${entries} ${objects})
  target_include_directories(${target} BEFORE PRIVATE ${include} ${glue} ${mpi}/abi/${abi})
endfunction()
