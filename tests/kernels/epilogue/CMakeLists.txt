hone_test(epilogue SOURCES language_test.cc LINKS hone_test_rig)
target_compile_definitions(epilogue_test PRIVATE HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Built here so that it cannot rot. `make fuzz` builds it with libFuzzer.
hone_library(parser_fuzz SOURCES parser_fuzz.cc LINKS hone_epilogue)
