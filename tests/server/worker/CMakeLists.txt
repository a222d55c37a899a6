hone_test(worker LABEL compile SOURCES moe_oracle_test.cc timer_test.cc workbench_test.cc worker_test.cc
          LINKS hone_worker_core hone_worker_process)
target_compile_definitions(worker_test PRIVATE HONE_BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(worker_test hone-worker)
