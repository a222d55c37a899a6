// The file of bearer tokens: a line of "NAME ROLE TOKEN" for each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/v1/job.pb.h"

namespace hone {

// The name of every caller on a port that asks for no credentials.
inline constexpr const char* kAnonymous = "anonymous";

// "read", "tune" or "admin", in any case.
std::optional<v1::Role> ParseRole(absl::string_view text);
std::string RoleName(v1::Role role);

v1::Caller Named(std::string name, v1::Role role);

// It keeps the tokens' hashes alone.
class Tokens {
 public:
  // An error names the line, and quotes none of it: a secret may be in any column.
  static absl::StatusOr<Tokens> Parse(absl::string_view text);

  // Its time says nothing of how near a guess was.
  std::optional<v1::Caller> Find(absl::string_view token) const;

 private:
  struct Entry {
    std::string hash;
    v1::Caller caller;
  };

  std::vector<Entry> entries_;
};

}  // namespace hone
