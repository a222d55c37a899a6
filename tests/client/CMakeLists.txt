hone_test(client SOURCES csv_test.cc results_test.cc workload_test.cc LINKS hone_cli rapidcheck)
