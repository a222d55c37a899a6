# A library, so that the tests can link the daemon with another list of families. It must be
# optimised: the linker takes its copy of each template, such as std::string's, for all of honed.
hone_library(daemon_main SOURCES main.cc settings.cc settings_file.cc LINKS hone_rpc hone_host_driver CLI11::CLI11 PkgConfig::TOML)
target_compile_definitions(hone_daemon_main PRIVATE HONE_VERSION="${PROJECT_VERSION}")

add_executable(honed $<TARGET_OBJECTS:hone_daemon_main>)
target_link_libraries(honed PRIVATE hone_daemon_main)
