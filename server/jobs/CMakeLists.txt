hone_library(jobs SOURCES device_runner.cc devices.cc inbox.cc job_queue.cc lane.cc
                          store_keeper.cc
             LINKS hone_search)
