hone_library(test_rig SOURCES case_picker.cc hand_call.cc random_epilogue.cc rig.cc LINKS hone_families hone_worker_core)
hone_library(epilogue_checks SOURCES epilogue_checks.cc LINKS hone_test_rig GTest::gmock)
target_compile_options(hone_epilogue_checks PRIVATE -O0)
