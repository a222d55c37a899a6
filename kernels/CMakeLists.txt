# The headers that run-time compilation needs travel inside the programs.
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cuh layout/*.h families/*/block.h)
list(APPEND embedded support/arithmetic.h)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
add_custom_command(
  OUTPUT embedded_files.cc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${embedded}"
          -DOUTPUT=embedded_files.cc -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded_paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)
hone_library(embedded_files SOURCES ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cc)

add_subdirectory(epilogue)
add_subdirectory(problem)
add_subdirectory(runtime)
add_subdirectory(reference)
add_subdirectory(compile)
add_subdirectory(families)
add_subdirectory(user)
