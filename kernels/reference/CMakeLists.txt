hone_library(reference SOURCES epilogue_bounds.cc gpu_reference.cc host_reference.cc reference.cc LINKS hone_host_driver)
# Every trial on a CPU waits for these loops, so they are optimised in every kind of build.
hone_file_options(host_reference.cc -O3)
