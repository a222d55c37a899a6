hone_library(recording SOURCES recording.cc LINKS hone_families hone_workloads)

foreach(program IN ITEMS fit replay)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE hone_recording hone_search)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()
