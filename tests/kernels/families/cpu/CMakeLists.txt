hone_test(cpu SOURCES cpu_test.cc LINKS hone_epilogue_checks)
