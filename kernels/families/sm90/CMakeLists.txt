hone_library(family_sm90
             SOURCES estimate.cc explain.cc inference.cc knobs.cc plan.cc rules.cc seeds.cc
                     settings.cc sm90_family.cc source.cc tail_plan.cc
             LINKS hone_family)
