hone_test(server LABEL unit
          SOURCES fleet/record_test.cc jobs/job_queue_test.cc jobs/nvidia_hardware_test.cc
                  search/forest_policy_test.cc search/policy_test.cc search/statistics_test.cc
                  search/tune_test.cc store/catalog_test.cc store/history_test.cc
          LINKS hone_fleet hone_recording)
set_source_files_properties(search/tune_test.cc PROPERTIES
                            COMPILE_DEFINITIONS HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_subdirectory(worker)
