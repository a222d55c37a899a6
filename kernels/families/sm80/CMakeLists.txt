hone_library(family_sm80 SOURCES config.cc estimate.cc sm80_family.cc LINKS hone_family)
