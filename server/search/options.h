// How a choice records the options of its search.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "hone/v1/job.pb.h"

namespace hone {

// A family's name or a space, as it is compared.
std::string Normalized(absl::string_view text);

// The families and spaces that the options name: in order, and once each.
std::vector<std::string> ScopeTexts(const v1::SearchOptions& options);

// Those of the search that made a choice, as far as it records them.
v1::SearchOptions OptionsOf(const v1::Choice& choice);

}  // namespace hone
