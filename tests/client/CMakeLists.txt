hone_test(client LABEL unit SOURCES csv_test.cc models_test.cc profiler_trace_test.cc results_test.cc traces_test.cc
          workload_test.cc
          LINKS hone_cli rapidcheck)

hone_test(t1 LABEL unit SOURCES t1_test.cc LINKS hone_t1 nlohmann_json::nlohmann_json)
target_compile_definitions(t1_test PRIVATE HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
