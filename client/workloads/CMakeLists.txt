# Only logs are large enough to repay the time that optimising adds to the build.
hone_library(workloads UNOPTIMISED
  SOURCES builder.cc csv.cc csv_records.cc cublaslt_log.cc cutlass.cc json_records.cc model.cc
          own_list.cc problem_fields.cc step.cc tunable_op.cc whole_number.cc workload.cc
  LINKS hone_problem hone_choice)
target_link_libraries(hone_workloads PRIVATE nlohmann_json::nlohmann_json)
hone_file_options(cublaslt_log.cc -O1)
