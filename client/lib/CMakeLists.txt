hone_library(connection SOURCES connection.cc credentials.cc LINKS hone_grpc_stubs hone_support)
