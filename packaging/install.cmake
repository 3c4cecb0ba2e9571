# `cmake --install` and CPack run this. It goes file by file, since installing a whole folder would
# set the mode of one that the prefix has already, such as ~/.local/share.

# Everyone may use what is installed, whatever the umask.
set(readable OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
set(runnable ${readable} OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)

function(make_folder path)
  if(NOT IS_DIRECTORY "${path}")
    get_filename_component(parent "${path}" DIRECTORY)
    make_folder("${parent}")
    file(MAKE_DIRECTORY "${path}")
    file(CHMOD "${path}" PERMISSIONS ${runnable})
  endif()
endfunction()

# The remaining arguments are patterns, relative to ROOT. A macro, so that the manifest is kept.
macro(install_files root destination)
  set(patterns ${ARGN})
  list(TRANSFORM patterns PREPEND "${root}/")
  file(GLOB_RECURSE paths RELATIVE "${root}" ${patterns})
  foreach(path ${paths})
    get_filename_component(folder ${path} DIRECTORY)
    set(mode ${readable})
    if(folder MATCHES "^(bin|lib|lib/libfabric)$")
      set(mode ${runnable})
    endif()
    make_folder("$ENV{DESTDIR}${destination}/${folder}")
    file(INSTALL "${root}/${path}" DESTINATION "${destination}/${folder}" FILE_PERMISSIONS ${mode})
  endforeach()
endmacro()

get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/." ABSOLUTE)
install_files("@PROJECT_BINARY_DIR@" "${prefix}" bin/* lib/* include/* share/*)
install_files("@PROJECT_SOURCE_DIR@" "${prefix}/share/doc/dunlin" docs/* examples/*)
file(INSTALL "@PROJECT_SOURCE_DIR@/LICENSE" "@PROJECT_SOURCE_DIR@/CHANGELOG.md"
     DESTINATION "${prefix}/share/doc/dunlin")
