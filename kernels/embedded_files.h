#pragma once

#include <span>

namespace hone {

// A header that kernel sources may include, as it was when the program was built.
struct EmbeddedFile {
  const char* path;  // From the project's root, as written in #include.
  const char* text;
};

std::span<const EmbeddedFile> EmbeddedFiles();

}  // namespace hone
