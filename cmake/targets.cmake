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

# hone_library(NAME SOURCES file... [LINKS target...]) adds the static library hone_NAME.
function(hone_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(hone_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(hone_${name} PUBLIC hone_options ${ARG_LINKS})
endfunction()

# hone_test(NAME SOURCES file... [LINKS target...]) adds the program NAME_test, and registers each
# of its cases with CTest.
function(hone_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE hone_options GTest::gmock_main ${ARG_LINKS})
  # Optimising test bodies triples their compile time and buys nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 300)
endfunction()
