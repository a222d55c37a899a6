cmake_minimum_required(VERSION 3.18)
project(linear_layer CXX)

find_package(hone 0.2 REQUIRED)
add_executable(linear_layer linear_layer.cc)
target_link_libraries(linear_layer PRIVATE hone::hone)
