hone_library(family_cublaslt SOURCES cublaslt_family.cc forms.cc LINKS hone_family)
