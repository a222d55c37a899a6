hone_library(family_cublaslt SOURCES cublaslt_family.cc LINKS hone_family)
