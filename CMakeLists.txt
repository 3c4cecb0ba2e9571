# The build tree has the layout of an installation (bin, lib, include, share), and can be used as one.
cmake_minimum_required(VERSION 3.20)
project(Dunlin VERSION 0.1.0 LANGUAGES C)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/flags.cmake)
include(cmake/libraries.cmake)
include(cmake/fortran.cmake)
include(cmake/tools.cmake)
include(cmake/package.cmake)
include(cmake/tests.cmake)
include(cmake/reliability.cmake)
include(cmake/gpu.cmake)
include(cmake/bench.cmake)
include(cmake/libfabric_tests.cmake)
