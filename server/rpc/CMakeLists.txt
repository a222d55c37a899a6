hone_library(rpc SOURCES api_queries.cc api_store.cc api_streams.cc requests.cc rpc_server.cc
                         socket_listener.cc tls_credentials.cc tuner_service.cc
             LINKS hone_grpc_stubs hone_jobs ${GRPC_REFLECTION})
