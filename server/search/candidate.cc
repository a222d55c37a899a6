#include "server/search/candidate.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "support/status.h"

namespace hone {

bool IsCompiled(const SearchTools& tools, const Subject& subject, const Config& config) {
  const std::optional<worker::CompileRequest> source =
      subject.Source(TargetOf(tools.device), config);
  return source &&
         tools.compiler.Has(*source, tools.store.EnvironmentOf(config.family).source_hash(),
                            tools.device);
}

Candidate StartBuild(const SearchTools& tools, SharedSubject subject, Estimate estimate) {
  Candidate candidate = {.estimate = std::move(estimate), .subject = std::move(subject)};
  const Config& config = candidate.config();
  candidate.text = ToString(config);
  std::optional<worker::CompileRequest> source =
      candidate.subject->Source(TargetOf(tools.device), config);
  if (!source) return candidate;
  candidate.build = tools.compiler.Start(
      *std::move(source), tools.store.EnvironmentOf(config.family).source_hash(), tools.device,
      /*urgent=*/candidate.traits().is_vendor());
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
  const std::string objection = candidate.subject->Objection(*build);
  return objection.empty() ? trial : failed(v1::OUTCOME_SPILLED, objection);
}

absl::StatusOr<worker::Contender> ContenderOf(const Target& target, const Candidate& candidate) {
  worker::Contender contender;
  contender.set_config(candidate.text);
  if (!candidate.servable()) return contender;
  const worker::CompileReply* build = &worker::CompileReply::default_instance();
  if (candidate.build != nullptr) {
    HONE_RETURN_IF_ERROR(candidate.build->result.status());
    build = &*candidate.build->result;
  }
  *contender.mutable_plan() = candidate.subject->Plan(target, candidate.config(), *build);
  contender.set_binary(build->binary());
  return contender;
}

std::string ShortReason(absl::string_view reason) {
  constexpr size_t kMaxBytes = 1000;
  reason = absl::StripAsciiWhitespace(reason);
  std::string text = absl::StrReplaceAll(reason.substr(0, kMaxBytes), {{"‘", "'"}, {"’", "'"}});
  std::ranges::replace_if(text, std::not_fn(absl::ascii_isascii), '?');
  return reason.size() > kMaxBytes ? text + "..." : text;
}

}  // namespace hone
