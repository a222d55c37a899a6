hone_library(search
             SOURCES bench.cc build.cc candidate.cc energy.cc finalists.cc forest.cc forest_policy.cc job_run.cc
                     measurer.cc policy.cc race.cc scope.cc statistics.cc surrogate.cc tune.cc
                     verify.cc warm_start.cc
             LINKS hone_choice hone_families hone_telemetry)
