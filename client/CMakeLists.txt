add_subdirectory(lib)
add_subdirectory(workloads)
add_subdirectory(cli)
