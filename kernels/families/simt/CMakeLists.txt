hone_library(family_simt SOURCES config.cc cost.cc simt_family.cc LINKS hone_family)
