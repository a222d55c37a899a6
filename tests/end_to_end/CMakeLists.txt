# honed with faulty kernels among its families. It is never installed.
add_executable(honed-planted planted_families.cc)
target_link_libraries(honed-planted PRIVATE hone_daemon_main hone_families)
target_compile_options(honed-planted PRIVATE -O0)

hone_test(end_to_end LABEL end-to-end
  SOURCES access_test.cc allocations.cc backup_test.cc bad_input_test.cc bundles_test.cc
          choices_test.cc cli_test.cc cluster.cc energy_test.cc epilogue_test.cc fleet_access_test.cc
          fleet_test.cc harness.cc install_test.cc jobs_test.cc
          kills_test.cc library_test.cc limits_test.cc neighbour_test.cc own_daemon_test.cc outsider.cc planted_test.cc
          process.cc ranges_test.cc raw_call.cc service_test.cc settings_test.cc soak_test.cc
          store_test.cc tensors.cc trust_test.cc upgrade_test.cc user_kernel_service_test.cc
          user_kernel_test.cc user_kernels.cc workload_test.cc
  LINKS hone_dispatcher hone_worker_process hone_workloads hone_fleet PkgConfig::NATS
        SQLite::SQLite3)
string(COMPARE NOTEQUAL "${HONE_SANITIZE}" "" sanitized)
target_compile_definitions(end_to_end_test PRIVATE
  HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" HONE_BUILD_DIR="${PROJECT_BINARY_DIR}"
  HONE_CMAKE="${CMAKE_COMMAND}" HONE_HAS_CUDA=$<BOOL:${HONE_HAS_CUDA}>
  HONE_SANITIZED=${sanitized})
add_dependencies(end_to_end_test hone honed hone-worker libhone honed-planted fake_gpu_daemon)
