# hone_proto_library(NAME PROTOS path... [LINKS target...] [GRPC]) generates and builds messages,
# or with GRPC the stubs of their services. Paths have no extension.
function(hone_proto_library name)
  cmake_parse_arguments(ARG "GRPC" "" "PROTOS;LINKS" ${ARGN})
  set(out ${CMAKE_CURRENT_BINARY_DIR})
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(flags --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  else()
    set(suffix pb)
    set(flags --cpp_out=${out})
  endif()
  foreach(proto IN LISTS ARG_PROTOS)
    add_custom_command(
      OUTPUT ${out}/${proto}.${suffix}.cc ${out}/${proto}.${suffix}.h
      COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${flags} ${CMAKE_CURRENT_SOURCE_DIR}/${proto}.proto
      DEPENDS ${proto}.proto)
    list(APPEND sources ${out}/${proto}.${suffix}.cc)
  endforeach()
  add_library(hone_${name} STATIC ${sources})
  target_precompile_headers(hone_${name} REUSE_FROM hone_library_headers)
  target_include_directories(hone_${name} SYSTEM PUBLIC ${out})
  target_link_libraries(hone_${name} PUBLIC protobuf::libprotobuf ${ARG_LINKS})
endfunction()

hone_proto_library(proto PROTOS hone/v1/problem hone/v1/device hone/v1/plan hone/v1/choice
                   hone/v1/bundle hone/v1/job hone/v1/service hone/worker/worker)
hone_proto_library(fleet_proto PROTOS hone/fleet/fleet LINKS hone_proto)
hone_proto_library(user_proto PROTOS hone/user/kernel)
hone_proto_library(grpc_stubs GRPC PROTOS hone/v1/service LINKS hone_proto PkgConfig::GRPC)

install(DIRECTORY hone/v1 hone/user DESTINATION ${CMAKE_INSTALL_DATADIR}/hone/proto/hone)
