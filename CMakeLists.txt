cmake_minimum_required(VERSION 3.25)
project(hone VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "A GEMM benchmarking and autotuning daemon")

option(HONE_TESTS "Build the tests" ON)
option(HONE_CUDA "Build GPU support if the CUDA toolkit is found" ON)
option(HONE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(proto)
add_subdirectory(support)
add_subdirectory(kernels)
add_subdirectory(client)

if(HONE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
