#include "client/lib/entry.h"

#include <utility>

#include "absl/hash/hash.h"
#include "kernels/runtime/choice/ranges.h"
#include "support/status.h"

namespace hone::client {
namespace {

Match MatchOf(v1::Match match) {
  if (match == v1::MATCH_EXACT) return Match::kExact;
  if (match == v1::MATCH_RANGE) return Match::kRange;
  return match == v1::MATCH_NEAREST ? Match::kNearest : Match::kNone;
}

const google::protobuf::FieldDescriptor* FieldNamed(const char* name) {
  return v1::Problem::descriptor()->FindFieldByName(name);
}

void Set(v1::Problem& message, const char* name, int32_t size) {
  v1::Problem::GetReflection()->SetInt32(&message, FieldNamed(name), size);
}

void Set(v1::Problem& message, const char* name, std::string_view text) {
  v1::Problem::GetReflection()->SetString(&message, FieldNamed(name), std::string(text));
}

// Points `text` at the message's own copy.
void Borrow(const v1::Problem& message, const char* name, std::string_view& text) {
  text = v1::Problem::GetReflection()->GetStringReference(message, FieldNamed(name), nullptr);
}

void Borrow(const v1::Problem& /*message*/, const char* /*name*/, int32_t& /*size*/) {}

}  // namespace

// Problems that differ in other fields alone are too few to be worth hashing those.
size_t Key::Hash() const {
  const Problem& p = problem;
  return absl::HashOf(p.m, p.n, p.k, p.batch, p.lda, p.ldb, p.ldd, p.device, p.epilogue.size());
}

v1::Problem Key::ToMessage() const {
  v1::Problem message;
  ForEachField([&](const char* name, auto member) { Set(message, name, problem.*member); });
  message.set_align(align_bytes);
  if (problem.gather == kGatherFromNothing) message.set_gather(1);
  return message;
}

absl::StatusOr<std::unique_ptr<Entry>> Entry::Make(const Key& key) {
  auto entry = std::make_unique<Entry>();
  const v1::Problem& spelt = entry->spelling = key.ToMessage();
  HONE_ASSIGN_OR_RETURN(entry->problem, ProblemFromProto(spelt));
  hone::Problem called = entry->problem;
  if (key.problem.gather == kGatherFromNothing) called.a.rows = 0;
  entry->operands = OperandsOf(called);
  entry->call = CallOf(called);
  Problem& own = (entry->key = key).problem;
  ForEachField([&](const char* name, auto member) { Borrow(spelt, name, own.*member); });
  return entry;
}

void Entry::SetAnswer(Answer given) {
  answer = std::move(given);
  is_pending = answer.is_pending();
  summary = SummaryOf(answer.choice, problem.m());
}

double Entry::SpeedupOverVendor() const {
  const v1::Choice& choice = answer.choice;
  // The vendor's CPU kernel is never chosen.
  const bool has_stand_in = key.problem.device == kCpu && choice.time_us() > 0 &&
                            choice.baseline().config().family() == choice.config().family();
  return has_stand_in ? choice.baseline().bare_time_us() / choice.time_us() : summary.speedup;
}

Choice SummaryOf(const v1::Choice& choice, int64_t m) {
  return {.match = MatchOf(choice.match()),
          .config = choice.config().text(),
          .time_us = choice.time_us(),
          .speedup = SpeedupAt(choice, m),
          .stale = choice.stale()};
}

}  // namespace hone::client
