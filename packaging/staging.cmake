# CPack runs this on the files of each package, before it packs them.
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(prefix ${CPACK_PACKAGING_INSTALL_PREFIX})

# As in Debian's other MPIs, the names that they all use get a suffix.
function(link_each own_folder system_folder extension)
  file(MAKE_DIRECTORY ${root}${system_folder})
  file(GLOB names RELATIVE ${root}${prefix}/${own_folder} ${root}${prefix}/${own_folder}/*)
  foreach(name ${names})
    string(REGEX REPLACE "^(mpi[^.]*).*" "\\1.dunlin${extension}" public_name ${name})
    file(CREATE_LINK ${prefix}/${own_folder}/${name} ${root}${system_folder}/${public_name} SYMBOLIC)
  endforeach()
endfunction()

# No alternative is registered, so the system's default MPI stays what it was.
if(CPACK_GENERATOR STREQUAL "DEB")
  link_each(bin /usr/bin "")
  link_each(share/man/man1 /usr/share/man/man1 .1)
  link_each(share/modulefiles/dunlin /usr/share/modules/modulefiles/dunlin "")
  link_each(share/doc/dunlin /usr/share/doc/dunlin "")
endif()

execute_process(COMMAND chmod -R go+rX,go-w ${root} COMMAND_ERROR_IS_FATAL ANY) # whatever the umask
