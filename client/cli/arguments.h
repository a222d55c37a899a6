// The command line, split into its parts. inputs.h makes sense of their texts.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/lib/credentials.h"
#include "client/workloads/problem_fields.h"

namespace hone::user {
class Kernel;
}

namespace hone::cli {

struct Arguments {
  // Null if the command line only asked for help or the version, which has been printed.
  absl::Status (*verb)(const Arguments&) = nullptr;

  std::optional<std::string> server;
  CredentialFiles credentials;
  bool insecure = false;
  bool local = false;
  std::string database;
  bool json = false;

  std::optional<std::string> shape;
  std::optional<std::string> workload;
  std::optional<std::string> tokens;
  std::optional<std::string> tensor_parallel;
  std::optional<std::string> expert_parallel;
  std::optional<std::string> forms;
  bool trust_remote_code = false;
  std::optional<std::string> kernel_file;
  std::vector<std::string> sizes;
  std::string reference;
  std::optional<std::string> absolute_tolerance;
  std::optional<std::string> relative_tolerance;
  std::shared_ptr<const user::Kernel> kernel;  // What ReadKernel() makes of those five.
  FieldValues fields;
  std::string device;

  std::optional<std::string> budget;
  std::optional<std::string> trials;
  std::optional<std::string> seed;
  std::vector<std::string> families;
  std::vector<std::string> spaces;
  std::vector<std::string> configs;
  bool exhaustive = false;
  bool force = false;
  bool stale = false;
  bool sustained = false;
  bool tune_on_miss = false;

  bool csv = false;
  bool t4 = false;
  bool release = false;
  bool own = false;
  std::optional<std::string> bundle;
  std::optional<std::string> config;
  std::string arch;
  std::string emit;
  std::string output;
  std::string inputs;
  std::string outputs;
  std::string alpha = "1";
  std::string beta = "0";
  std::string job;
  std::string file;
};

absl::StatusOr<Arguments> ParseArguments(int argc, const char* const* argv);

}  // namespace hone::cli
