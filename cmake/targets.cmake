# What every target of the project shares: include roots and warnings.
add_library(hone_options INTERFACE)
target_include_directories(hone_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(hone_options INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                       $<$<BOOL:${HONE_WARNINGS_AS_ERRORS}>:-Werror>)
# Nothing replaces a function of hone's at run time, so calls to them can be inlined.
target_compile_options(hone_options INTERFACE -fno-semantic-interposition)
# At -O3, g++ 12 sees overlapping copies inside std::string that cannot happen.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(hone_options INTERFACE -Wno-restrict)
endif()

# Half of a file's compile time goes to these.
set(library_headers <algorithm> <filesystem> <functional> <map> <memory> <mutex> <optional> <set>
    <span> <string> <thread> <vector> <absl/container/flat_hash_map.h> <absl/status/statusor.h>
    <absl/strings/str_format.h> <absl/strings/str_join.h> <absl/strings/str_split.h>
    <absl/time/time.h> <google/protobuf/extension_set.h> <google/protobuf/message.h>
    <google/protobuf/generated_message_reflection.h> <google/protobuf/unknown_field_set.h>)
set(common_headers ${library_headers} <hone/v1/service.pb.h> <hone/worker/worker.pb.h>)
set(no_source ${PROJECT_BINARY_DIR}/no_source.cc)
file(CONFIGURE OUTPUT ${no_source} CONTENT "")

# hone_precompile(TARGET HEADERS header... [LINKS target...] [OPTIONS option...]) adds a target for
# others to reuse. A precompiled header serves only files with the same -O.
function(hone_precompile target)
  cmake_parse_arguments(ARG "" "" "HEADERS;LINKS;OPTIONS" ${ARGN})
  add_library(${target} STATIC EXCLUDE_FROM_ALL ${no_source})
  target_link_libraries(${target} PRIVATE hone_options absl::statusor protobuf::libprotobuf ${ARG_LINKS})
  target_compile_options(${target} PRIVATE ${ARG_OPTIONS})
  target_precompile_headers(${target} PRIVATE ${ARG_HEADERS})
endfunction()

hone_precompile(hone_library_headers HEADERS ${library_headers})
hone_precompile(hone_headers HEADERS ${common_headers} LINKS hone_proto)
hone_precompile(hone_unoptimised_headers HEADERS ${common_headers} LINKS hone_proto OPTIONS -O0)

# hone_library(NAME [UNOPTIMISED] SOURCES file... [LINKS target...]) adds the static library
# hone_NAME.
function(hone_library name)
  cmake_parse_arguments(ARG "UNOPTIMISED" "" "SOURCES;LINKS" ${ARGN})
  add_library(hone_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(hone_${name} PUBLIC hone_options ${ARG_LINKS})
  if(ARG_UNOPTIMISED)
    target_compile_options(hone_${name} PRIVATE -O0)
    target_precompile_headers(hone_${name} REUSE_FROM hone_unoptimised_headers)
  else()
    target_precompile_headers(hone_${name} REUSE_FROM hone_headers)
  endif()
endfunction()

# hone_file_options(FILE option...) gives one source options of its own.
function(hone_file_options file)
  set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# hone_test(NAME LABEL label SOURCES file... [LINKS target...]) adds the program NAME_test, and
# registers each of its cases with CTest under that label. A unit test whose name says that it
# compiles kernels is labelled `compile`.
function(hone_test name)
  cmake_parse_arguments(ARG "" "LABEL" "SOURCES;LINKS" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE hone_options GTest::gmock_main ${ARG_LINKS})
  # Optimising test bodies triples their compile time and buys nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  target_precompile_headers(${name}_test REUSE_FROM hone_test_headers)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 300 ENVIRONMENT_MODIFICATION
                                  PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/tests/kernel_cache)
  # Some programs' cases mostly wait and others' compute, so run together they keep the cores busy.
  # CTest starts the highest COST first; these spread each program's cases evenly over the run.
  set(spread ${CMAKE_CURRENT_BINARY_DIR}/${name}_test_spread.cmake)
  file(CONFIGURE OUTPUT ${spread} @ONLY CONTENT [[
list(LENGTH @name@_test_TESTS count)
set(left ${count})
foreach(test IN LISTS @name@_test_TESTS)
  math(EXPR cost "1000 * ${left} / ${count}")
  math(EXPR left "${left} - 1")
  set(label @ARG_LABEL@)
  if(label STREQUAL unit AND test MATCHES Compiles?[A-Z.])
    set(label compile)
  endif()
  set_tests_properties(${test} PROPERTIES COST ${cost} LABELS ${label})
endforeach()
]])
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${spread})
endfunction()
