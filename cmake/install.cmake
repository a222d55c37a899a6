# The programs find each other by lying in one folder, and carry the kernels' sources inside them.
install(TARGETS hone honed hone-worker)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hone)
install(TARGETS libhone EXPORT hone INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/lib/include/ TYPE INCLUDE)
install(EXPORT hone NAMESPACE hone:: FILE hone-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(hone-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hone-config-version.cmake DESTINATION ${package_dir})

install(FILES CHANGELOG.md README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(DIRECTORY deploy DESTINATION ${CMAKE_INSTALL_DATADIR}/hone PATTERN debian EXCLUDE
        PATTERN __pycache__ EXCLUDE)
