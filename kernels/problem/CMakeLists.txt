hone_library(dtype SOURCES dtype.cc LINKS hone_support)
hone_library(problem SOURCES operands.cc problem.cc LINKS hone_epilogue hone_proto)
