hone_library(test_rig SOURCES case_picker.cc rig.cc LINKS hone_families hone_worker_core)
