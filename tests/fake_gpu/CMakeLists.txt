# honed in a folder of its own, beside a worker and an NVML that make two GPUs up. Never installed.
add_executable(fake_gpu_daemon $<TARGET_OBJECTS:hone_daemon_main>)
target_link_libraries(fake_gpu_daemon PRIVATE hone_daemon_main)

add_executable(fake_gpu_worker worker.cc)
target_link_libraries(fake_gpu_worker PRIVATE hone_worker_core fake_gpu_nvml)
target_compile_options(fake_gpu_worker PRIVATE -O0)

add_library(fake_gpu_nvml SHARED nvml.cc)
target_link_libraries(fake_gpu_nvml PRIVATE hone_options)

set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fake_gpu)
set_target_properties(fake_gpu_daemon PROPERTIES OUTPUT_NAME honed RUNTIME_OUTPUT_DIRECTORY ${folder})
set_target_properties(fake_gpu_worker PROPERTIES OUTPUT_NAME hone-worker RUNTIME_OUTPUT_DIRECTORY ${folder})
# The worker links it, so opening NVML by name finds this one even beside a real driver.
set_target_properties(fake_gpu_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                                               LIBRARY_OUTPUT_DIRECTORY ${folder})
add_dependencies(fake_gpu_daemon fake_gpu_worker)
