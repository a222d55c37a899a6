# The programs find each other by lying in one folder, and carry the kernels' sources inside them.
# The link path keeps a CUDA toolkit that the system's loader does not know of within reach.
set(programs hone honed hone-worker)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs})
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(DIRECTORY deploy DESTINATION ${CMAKE_INSTALL_DATADIR}/hone PATTERN debian EXCLUDE
        PATTERN __pycache__ EXCLUDE)
