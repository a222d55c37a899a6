hone_library(recording SOURCES recording.cc LINKS hone_families hone_workloads)

add_executable(replay replay.cc)
target_link_libraries(replay PRIVATE hone_recording hone_search)
set_target_properties(replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
