hone_library(user_kernel
             SOURCES config_space.cc elements.cc expression.cc functions.cc includes.cc kernel.cc sample.cc
                     syntax.cc value.cc
             LINKS hone_config hone_dtype hone_user_proto)
