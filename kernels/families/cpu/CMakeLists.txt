hone_library(family_cpu SOURCES cpu_family.cc settings.cc LINKS hone_family)
