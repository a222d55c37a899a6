hone_test(client LABEL unit SOURCES csv_test.cc models_test.cc profiler_trace_test.cc results_test.cc traces_test.cc
          workload_test.cc
          LINKS hone_cli rapidcheck)
