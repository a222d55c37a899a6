hone_library(jobs SOURCES device_runner.cc devices.cc inbox.cc job_queue.cc LINKS hone_search)
