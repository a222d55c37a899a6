# It spends its life waiting for the daemon, so optimising it would only slow the build.
hone_library(cli UNOPTIMISED
  SOURCES arguments.cc inputs.cc interrupt.cc kernel_input.cc local_daemon.cc local_worker.cc operands.cc session.cc
          output/figures.cc output/json.cc output/output_file.cc output/progress.cc output/results.cc
          output/t4.cc output/table.cc report/charts.cc report/page.cc report/plot.cc report/trial_tally.cc
          verbs/bundle.cc verbs/doctor.cc verbs/job.cc verbs/kernel.cc verbs/query.cc verbs/report.cc verbs/run.cc
          verbs/store.cc verbs/workload.cc
  LINKS hone_choice hone_connection hone_workloads hone_families hone_drivers hone_host_driver
        hone_t1 hone_tuning_db hone_worker_process CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(hone_cli PRIVATE HONE_VERSION="${PROJECT_VERSION}")

add_executable(hone main.cc)
target_link_libraries(hone PRIVATE hone_cli)
