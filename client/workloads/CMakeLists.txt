# Only logs and traces are large enough to repay the time that optimising adds to the build.
hone_library(workloads UNOPTIMISED
  SOURCES aten_call.cc builder.cc csv.cc csv_records.cc cublaslt_log.cc cutlass.cc inflate.cc
          json_records.cc model.cc model_config.cc model_files.cc model_rows.cc own_list.cc
          problem_fields.cc profiler_trace.cc python_model.cc step.cc trace_events.cc
          tunable_op.cc whole_number.cc workload.cc
  LINKS hone_child_process hone_problem hone_choice)
target_link_libraries(hone_workloads PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
hone_file_options(cublaslt_log.cc -O1)
hone_file_options(profiler_trace.cc -O1)
hone_file_options(trace_events.cc -O2)
