hone_library(launch SOURCES call.cc launcher.cc plan_builder.cc LINKS hone_problem)
