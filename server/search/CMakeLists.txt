hone_library(search
             SOURCES bench.cc candidate.cc energy.cc finalists.cc forest.cc forest_policy.cc job_run.cc
                     measurer.cc options.cc policy.cc race.cc statistics.cc surrogate.cc tune.cc verify.cc
             LINKS hone_choice hone_family hone_telemetry)
