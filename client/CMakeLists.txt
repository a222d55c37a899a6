add_subdirectory(user)
add_subdirectory(lib)
add_subdirectory(workloads)
add_subdirectory(cli)
