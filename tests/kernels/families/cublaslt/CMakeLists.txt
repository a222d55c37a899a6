hone_test(cublaslt SOURCES cublaslt_test.cc LINKS hone_families)
