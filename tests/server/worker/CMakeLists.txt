hone_test(worker SOURCES timer_test.cc workbench_test.cc worker_test.cc
          LINKS hone_worker_core hone_worker_process)
target_compile_definitions(worker_test PRIVATE HONE_WORKER_PROGRAM="$<TARGET_FILE:hone-worker>")
add_dependencies(worker_test hone-worker)
