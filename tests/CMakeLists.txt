find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(kernels)
add_subdirectory(client)
add_subdirectory(server/worker)
