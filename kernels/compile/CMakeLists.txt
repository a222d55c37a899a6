hone_library(compile SOURCES compile.cc host_compiler.cc
             LINKS hone_proto hone_support hone_embedded_files hone_child_process)
if(HONE_HAS_CUDA)
  target_sources(hone_compile PRIVATE c_headers.cc nvrtc_compiler.cc)
  target_link_libraries(hone_compile PRIVATE hone_cuda_library CUDA::toolkit)
else()
  target_sources(hone_compile PRIVATE no_gpu_compiler.cc)
endif()
