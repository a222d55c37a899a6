hone_library(worker_core
             SOURCES admission.cc bare_gemm.cc cpu_testbed.cc f32_copies.cc fault_text.cc gpu_lock.cc
                     gpu_testbed.cc guarded_array.cc index_tables.cc kernel_setup.cc limited_compile.cc
                     moe_oracle.cc nvml.cc openblas.cc operand.cc power_meter.cc probe.cc product_bounds.cc
                     product_setup.cc scratch.cc setup.cc timer.cc workbench.cc worker.cc
             LINKS hone_compile hone_family_cublaslt hone_drivers hone_reference hone_user_kernel)
# These loops are part of the baseline's time, so they are optimised in every kind of build. Without
# traps to preserve, their selections between floats can be vectorised.
hone_file_options(f32_copies.cc -O3 -fno-trapping-math)

add_executable(hone-worker main.cc)
target_link_libraries(hone-worker PRIVATE hone_worker_core)
