hone_library(user_kernel
             SOURCES compare.cc config_space.cc elements.cc expression.cc functions.cc includes.cc kernel.cc
                     kernel_file.cc program.cc sample.cc syntax.cc value.cc
             LINKS hone_config hone_dtype hone_user_proto)
