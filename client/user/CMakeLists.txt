hone_library(t1 UNOPTIMISED SOURCES json_field.cc source_files.cc t1.cc t1_arguments.cc LINKS hone_user_kernel)
target_link_libraries(hone_t1 PRIVATE nlohmann_json::nlohmann_json)
