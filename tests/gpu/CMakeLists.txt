hone_test(gpu_kernels LABEL model
          SOURCES batch_invariance_test.cc edge_shapes_test.cc epilogue_test.cc instructions_test.cc
                  layer_test.cc main.cc moe_test.cc on_gpu.cc overlap_test.cc previous_grid.cc
                  small_kernel.cc split_tail_test.cc sweep_test.cc types_test.cc ../gpu_model/model_compiler_test.cc
                  ../gpu_model/planted_test.cc
          LINKS hone_gpu_model hone_epilogue_checks)
set_target_properties(gpu_kernels_test PROPERTIES ENABLE_EXPORTS ON)
