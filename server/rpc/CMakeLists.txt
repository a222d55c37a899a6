hone_library(rpc SOURCES api_queries.cc api_streams.cc requests.cc rpc_server.cc
             LINKS hone_grpc_stubs hone_jobs ${GRPC_REFLECTION})
