#include "server/search/options.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace hone {

std::string Normalized(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

std::vector<std::string> ScopeTexts(const v1::SearchOptions& options) {
  std::set<std::string> texts;
  for (const std::string& family : options.families()) texts.insert(Normalized(family));
  for (const std::string& space : options.spaces()) texts.insert(Normalized(space));
  return {texts.begin(), texts.end()};
}

v1::SearchOptions OptionsOf(const v1::Choice& choice) {
  v1::SearchOptions options;
  options.set_sustained(choice.sustained());
  for (const std::string& text : choice.scope()) {
    const bool is_space = absl::StrContains(text, ':');
    (is_space ? options.mutable_spaces() : options.mutable_families())->Add(std::string(text));
  }
  return options;
}

}  // namespace hone
