// Reads T1, the JSON in which Kernel Tuner and KTT take a tuning problem.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "hone/user/kernel.pb.h"

namespace hone::user {

struct T1Options {
  // The file's expressions can name these.
  std::map<std::string, int64_t> sizes;
  // The config whose outputs are right, as "a=1,b=2". Parameters that it leaves out take their
  // Default, and "default" leaves out all. It is for outputs that ReferenceArguments has no answer
  // for, and replaces the file's ReferenceConfig.
  std::string reference;
  // These replace the file's tolerances. Where neither has any, they are 1e-6 and 1e-5 for a
  // reference config, and KTT's 1e-4 for ReferenceArguments. Integers must be equal.
  std::optional<double> absolute;
  std::optional<double> relative;
  // The result is good for its name alone: no array's or answer's file is read.
  bool only_name = false;
};

// The result is valid. Files are found from `folder`. Beyond the schema, Language may be "C++", a
// Type may be "bfloat16", any number may be an expression, and there may be a ReferenceConfig.
absl::StatusOr<Kernel> ParseT1(absl::string_view text, const std::filesystem::path& folder,
                               const T1Options& options);

// Errors name the file.
absl::StatusOr<Kernel> ReadT1(const std::filesystem::path& file, const T1Options& options);

}  // namespace hone::user
