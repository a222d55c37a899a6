hone_library(problem SOURCES dtype.cc problem.cc LINKS hone_proto hone_support)
