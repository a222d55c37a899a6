hone_library(connection SOURCES connection.cc credentials.cc honed_process.cc local_socket.cc own_daemon.cc
             LINKS hone_grpc_stubs hone_support hone_user_proto)

hone_library(dispatcher SOURCES client.cc dispatcher.cc entry.cc interleave.cc loader.cc
                                overlap.cc resolver.cc router.cc source.cc store_reader.cc tile_scales.cc
                                user_kernels.cc
             LINKS hone_tuning_db hone_choice hone_connection hone_drivers hone_t1 absl::hash)
target_include_directories(hone_dispatcher PUBLIC include)

add_library(libhone SHARED $<TARGET_OBJECTS:hone_dispatcher>)
add_library(hone::hone ALIAS libhone)
target_link_libraries(libhone PRIVATE hone_dispatcher)
target_link_options(libhone PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(libhone INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(libhone INTERFACE cxx_std_17)
# Its structs may grow with any release, so a program is tied to the one that it was compiled with.
set_target_properties(libhone PROPERTIES OUTPUT_NAME hone EXPORT_NAME hone VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
