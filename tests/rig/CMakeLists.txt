hone_library(test_rig SOURCES case_picker.cc hand_call.cc random_epilogue.cc rig.cc LINKS hone_families hone_worker_core)
hone_library(epilogue_checks UNOPTIMISED SOURCES epilogue_checks.cc moe_checks.cc type_checks.cc
             LINKS hone_test_rig GTest::gmock)
