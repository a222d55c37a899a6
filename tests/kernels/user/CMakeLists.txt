hone_test(user_kernel LABEL unit
          SOURCES compare_test.cc config_space_test.cc expression_test.cc includes_test.cc kernel_test.cc
                  program_test.cc
          LINKS hone_compile hone_plan hone_t1)
set_source_files_properties(program_test.cc PROPERTIES
                            COMPILE_DEFINITIONS HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
