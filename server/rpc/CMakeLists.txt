hone_library(rpc SOURCES api_choices.cc api_queries.cc api_store.cc api_streams.cc relay.cc
                         requests.cc rpc_server.cc socket_listener.cc tls_credentials.cc tuner_service.cc
             LINKS hone_grpc_stubs hone_fleet ${GRPC_REFLECTION})
