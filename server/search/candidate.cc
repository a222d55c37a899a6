#include "server/search/candidate.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "support/status.h"

namespace hone {

bool Candidate::servable() const { return !TraitsOf(config().family).only_baseline; }

bool IsCompiled(const SearchTools& tools, const Problem& problem, const Config& config) {
  return tools.compiler.Has(
      (*FindFamily(config.family))->Source(problem, TargetOf(tools.device), config),
      tools.store.EnvironmentOf(config.family).source_hash(), tools.device);
}

Candidate StartBuild(const SearchTools& tools, const Problem& problem, Estimate estimate) {
  Candidate candidate = {.estimate = std::move(estimate), .problem = problem};
  const Config& config = candidate.config();
  candidate.text = ToString(config);
  const absl::StatusOr<const Family*> family = FindFamily(config.family);
  if (!family.ok()) return candidate;
  std::string source = (*family)->Source(problem, TargetOf(tools.device), config);
  if (source.empty()) return candidate;
  candidate.build = tools.compiler.Start(
      std::move(source), tools.store.EnvironmentOf(config.family).source_hash(), tools.device,
      /*urgent=*/TraitsOf(config.family).is_vendor());
  return candidate;
}

absl::StatusOr<v1::Trial> TrialOfBuild(const Candidate& candidate) {
  v1::Trial trial;
  *trial.mutable_config() = ToProto(candidate.config());
  if (candidate.build == nullptr) return trial;
  const auto failed = [&trial](v1::Outcome outcome, const auto&... reason) {
    trial.set_outcome(outcome);
    trial.set_reason(ShortReason(absl::StrCat(reason...)));
    return trial;
  };
  const absl::StatusOr<worker::CompileReply>& build = candidate.build->result;
  if (absl::IsAborted(build.status()) || absl::IsDeadlineExceeded(build.status())) {
    return failed(v1::OUTCOME_COMPILE_FAILED, "while compiling, ", build.status().message());
  }
  HONE_RETURN_IF_ERROR(build.status());
  if (build->binary().empty()) return failed(v1::OUTCOME_COMPILE_FAILED, build->errors());
  trial.set_registers(build->registers());
  trial.set_spill_bytes(build->spill_bytes());
  if (build->spill_bytes() > 0) {
    return failed(v1::OUTCOME_SPILLED, "it spills ", build->spill_bytes(), " bytes of registers");
  }
  if (build->serialized()) {
    return failed(v1::OUTCOME_SPILLED, "the compiler had to serialise its matrix instructions");
  }
  return trial;
}

absl::StatusOr<worker::Contender> ContenderOf(const Target& target, const Candidate& candidate) {
  worker::Contender contender;
  contender.set_config(candidate.text);
  if (!candidate.servable()) return contender;
  HONE_ASSIGN_OR_RETURN(const Family* family, FindFamily(candidate.config().family));
  *contender.mutable_plan() = family->Plan(candidate.problem, target, candidate.config());
  if (candidate.build != nullptr) {
    HONE_RETURN_IF_ERROR(candidate.build->result.status());
    contender.set_binary(candidate.build->result->binary());
  }
  return contender;
}

std::string ShortReason(absl::string_view reason) {
  constexpr size_t kMaxBytes = 1000;
  reason = absl::StripAsciiWhitespace(reason);
  if (reason.size() <= kMaxBytes) return std::string(reason);
  size_t end = kMaxBytes;
  while (end > 0 && (reason[end] & 0xc0) == 0x80) --end;  // Not inside a UTF-8 character.
  return absl::StrCat(reason.substr(0, end), "...");
}

}  // namespace hone
