hone_library(dtype SOURCES dtype.cc LINKS hone_support)
hone_library(problem SOURCES full_epilogue.cc moe.cc operands.cc parts.cc problem.cc routing.cc scaling.cc
                             subject_key.cc
             LINKS hone_epilogue hone_proto)
