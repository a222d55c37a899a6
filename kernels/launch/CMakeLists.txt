hone_library(launch SOURCES call.cc launcher.cc plan_builder.cc LINKS hone_problem)
hone_library(memory_file SOURCES memory_file.cc LINKS hone_support)
hone_library(host_driver SOURCES host_cpu.cc host_driver.cc thread_pool.cc
             LINKS hone_launch hone_memory_file ${CMAKE_DL_LIBS})
