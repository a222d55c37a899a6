// Configs and spaces, and their text.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone {
namespace v1 {
class Config;
}

// A family's name and values for some of its knobs. It is *complete* once Complete() has returned
// it: then it has every knob that matters, in the family's order and spelling, and its text
// identifies it.
struct Config {
  std::string family;
  std::vector<std::pair<std::string, std::string>> knobs;

  // Null if the knob is left out.
  const std::string* Find(absl::string_view knob) const;
  void Set(absl::string_view knob, std::string value);
  void Erase(absl::string_view knob);
  bool operator==(const Config&) const = default;
};

// A family's name and lists of values for some of its knobs.
struct Space {
  std::string family;
  std::vector<std::pair<std::string, std::vector<std::string>>> knobs;
};

// "sm90:tile=128x256x64,stages=4", or a family's name alone. Checks the syntax only.
absl::StatusOr<Config> ParseConfig(absl::string_view text);

// "sm90:tile=128x128x64/128x256x64,stages=3..6". Checks the syntax and the size only.
absl::StatusOr<Space> ParseSpace(absl::string_view text);

// Every combination of a space's values.
std::vector<Config> Expand(const Space& space);

std::string ToString(const Config& config);
v1::Config ToProto(const Config& config);

// The numbers of a value: {128, 256, 64} for "128x256x64", {4} for "4". Empty for a word.
std::vector<int> Numbers(absl::string_view value);

}  // namespace hone
