hone_test(reference SOURCES reference_test.cc LINKS hone_compile hone_reference)
