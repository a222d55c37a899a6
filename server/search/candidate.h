// A config on its way from the compiler to the measure worker.
#pragma once

#include <memory>
#include <string>

#include "server/search/search_tools.h"

namespace hone {

struct Candidate {
  Estimate estimate;
  std::string text;
  SharedSubject subject;               // The one that it is built and planned for.
  std::shared_ptr<const Build> build;  // Null if there is nothing to compile.

  const Config& config() const { return estimate.config; }
  bool ready() const { return build == nullptr || build->done; }
  FamilyTraits traits() const { return subject->TraitsOf(config().family); }
  bool servable() const { return !traits().only_baseline; }
};

// Whether a complete config's binary is built or on its way, perhaps for another subject.
bool IsCompiled(const SearchTools& tools, const Subject& subject, const Config& config);

// Starts to compile a complete config, unless its binary is known.
Candidate StartBuild(const SearchTools& tools, SharedSubject subject, Estimate estimate);

// For a ready candidate: a trial with what the compiler said, and with an outcome if that rules the
// config out.
absl::StatusOr<v1::Trial> TrialOfBuild(const Candidate& candidate);

// For a ready candidate.
absl::StatusOr<worker::Contender> ContenderOf(const Target& target, const Candidate& candidate);

// Trials are listed a thousand to a reply, and a compiler's errors can fill pages. The result is
// ASCII, whatever the encoding of a source that they quote.
std::string ShortReason(absl::string_view reason);

}  // namespace hone
