hone_test(user_kernel LABEL unit
          SOURCES config_space_test.cc expression_test.cc includes_test.cc kernel_test.cc
          LINKS hone_compile hone_user_kernel)
