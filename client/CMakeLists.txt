add_subdirectory(lib)
add_subdirectory(workloads)
add_subdirectory(user)
add_subdirectory(cli)
