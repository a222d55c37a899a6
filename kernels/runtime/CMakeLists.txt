hone_library(plan SOURCES plan/call.cc plan/function_launcher.cc plan/launcher.cc plan/plan_builder.cc
                          cublaslt/cublaslt_form.cc cublaslt/cublaslt_pass.cc
             LINKS hone_problem)
hone_library(memory_file SOURCES drivers/memory_file.cc LINKS hone_support)
hone_library(child_process SOURCES drivers/child_process.cc LINKS hone_memory_file)
hone_library(host_driver SOURCES drivers/host_cpu.cc drivers/host_driver.cc drivers/thread_pool.cc
             LINKS hone_plan hone_memory_file ${CMAKE_DL_LIBS})

hone_library(drivers SOURCES drivers/device_class.cc LINKS hone_host_driver)
if(HONE_HAS_CUDA)
  # The toolkit gives only its headers: the driver and the libraries are opened at run time.
  hone_library(cuda_library SOURCES drivers/cuda_library.cc LINKS hone_proto hone_support ${CMAKE_DL_LIBS})
  target_compile_definitions(hone_cuda_library PRIVATE HONE_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_sources(hone_drivers PRIVATE cublaslt/cublaslt.cc cublaslt/cublaslt_api.cc
                 drivers/cuda_api.cc drivers/cuda_devices.cc drivers/cuda_driver.cc drivers/cuda_graph.cc)
  target_link_libraries(hone_drivers PRIVATE hone_cuda_library CUDA::toolkit)
else()
  target_sources(hone_drivers PRIVATE drivers/cuda_absent.cc)
endif()

hone_library(choice SOURCES choice/bundle.cc choice/choice_index.cc choice/kernel_faults.cc
                            choice/keys.cc choice/packed_choice.cc choice/ranges.cc choice/shape_tree.cc
             LINKS hone_plan absl::btree absl::node_hash_map)
