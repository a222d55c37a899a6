hone_library(epilogue
             SOURCES canonical.cc checker.cc describe.cc generator.cc graph.cc lexer.cc parser.cc
                     presets.cc spelling.cc
             LINKS hone_dtype)
