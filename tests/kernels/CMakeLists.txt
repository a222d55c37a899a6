hone_test(kernels LABEL unit SOURCES runtime/shape_tree_test.cc families/config_test.cc families/knob_table_test.cc
                          families/epilogues_test.cc families/plan_draft_test.cc families/simt/simt_test.cc
                          families/sm80/sm80_test.cc families/sm90/sm90_test.cc
                          families/sm90/layer_test.cc families/sm100/sm100_test.cc
                          runtime/child_process_test.cc runtime/nominal_memory_test.cc runtime/plan_test.cc
                          layout/layout_test.cc problem/fields_test.cc problem/moe_test.cc
                          problem/parts_test.cc problem/problem_test.cc device/quantise_test.cc
          LINKS hone_choice hone_compile hone_families hone_host_driver)
target_include_directories(kernels_test PRIVATE ${PROJECT_SOURCE_DIR}/client/lib/include)

add_subdirectory(families/cublaslt)
add_subdirectory(reference)
add_subdirectory(families/cpu)
add_subdirectory(epilogue)
add_subdirectory(layout)
add_subdirectory(user)
