// What the database shares with those who do not open it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hone/v1/choice.pb.h"

namespace hone {

struct StoredTrial {
  int64_t id = 0;
  int64_t job_id = 0;
  v1::Trial trial;
};

enum class FileKind : uint8_t { kBinary, kPlan };

// The binaries and serialised plans that a choice names by their hashes.
struct ChoiceFiles {
  std::vector<std::string> binaries;
  std::vector<std::string> plans;
};

}  // namespace hone
