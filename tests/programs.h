#pragma once

#include <cstdlib>
#include <filesystem>

#include "support/worker_process.h"

namespace hone::test {

// From $HONE_BIN; else beside the test program, if it is there; else from the build.
inline std::filesystem::path Program(const char* name) {
  if (const char* folder = std::getenv("HONE_BIN")) return std::filesystem::absolute(folder) / name;
  if (std::filesystem::exists(ProgramBesideThis(name))) return ProgramBesideThis(name);
  return std::filesystem::path(HONE_BUILD_DIR) / "bin" / name;
}

}  // namespace hone::test
