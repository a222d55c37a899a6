hone_library(workloads SOURCES csv.cc problem_fields.cc whole_number.cc workload.cc LINKS hone_problem)
