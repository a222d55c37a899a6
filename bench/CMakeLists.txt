hone_library(recording SOURCES forest_replay.cc recording.cc search_replay.cc LINKS hone_subjects hone_workloads)

function(hone_benchmark name)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endfunction()

hone_benchmark(fit hone_recording)
hone_benchmark(replay hone_recording)
hone_benchmark(lookup hone_dispatcher hone_tuning_db)
