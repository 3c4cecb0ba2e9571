# How everything is compiled. No flag names a processor, so one build runs on any.
set(DUNLIN_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
option(DUNLIN_WERROR "Treat warnings as errors" ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug" FORCE)
endif()

if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 16 OR
   CMAKE_C_COMPILER_ID STREQUAL "Clang" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 22)
  message(FATAL_ERROR "Dunlin needs GCC 16 or Clang 22, and ${CMAKE_C_COMPILER} is "
                      "${CMAKE_C_COMPILER_VERSION}. Name another with CC, in a fresh build folder.")
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -fno-plt")
set(CMAKE_C_FLAGS_DEBUG "-O1 -g1")
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

add_compile_definitions(_GNU_SOURCE DUNLIN_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra $<$<BOOL:${DUNLIN_WERROR}>:-Werror> -pthread)
# Unions go on the wire whole, so the bytes beyond an initialised member must not be left as found.
add_compile_options($<$<C_COMPILER_ID:GNU>:-fzero-init-padding-bits=unions>)
add_link_options(-pthread LINKER:--as-needed)

if(DUNLIN_SANITIZE)
  set(CMAKE_C_FLAGS_DEBUG "-Og -g1") # which compiles the checks in half the time
  add_compile_options(-fsanitize=${DUNLIN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${DUNLIN_SANITIZE})
endif()
if(NOT DUNLIN_SANITIZE OR CMAKE_C_COMPILER_ID STREQUAL "GNU")
  set(no_undefined LINKER:-z,defs) # Clang leaves a sanitizer's functions to the program
endif()
if(DUNLIN_SANITIZE STREQUAL "thread" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-tsan) # fences order memory between processes, which it cannot see anyway
endif()

# Fast paths are spread over several files, and rely on link-time optimisation to join them.
set(lto $<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>)

# Folding identical functions hides them from FLATTEN. Pairing neighbouring fields into vectors
# makes loads wait for stores that they could have been forwarded from.
set(speed_flags -fvect-cost-model=dynamic -fno-ipa-icf -fno-tree-slp-vectorize)

# Gives TARGET the flags of code that ends up in a library.
function(dunlin_compile_as_library target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  # Folding identical functions makes aliases, which a flattened entry then fails to absorb.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition
                         "$<${lto}:-flto;${speed_flags}>")
  target_link_options(${target} PRIVATE $<${lto}:-flto=auto>)
endfunction()
