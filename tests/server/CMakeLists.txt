hone_test(server SOURCES jobs/job_queue_test.cc search/policy_test.cc search/statistics_test.cc
          LINKS hone_jobs)

add_subdirectory(worker)
