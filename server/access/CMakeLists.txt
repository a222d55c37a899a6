hone_library(access SOURCES access.cc tls_files.cc tokens.cc LINKS hone_proto hone_support)
