hone_library(subjects SOURCES build.cc kernel_search.cc kernel_subject.cc product_subject.cc scope.cc warm_start.cc
             LINKS hone_families hone_search hone_user_kernel)
