#include "client/workloads/profiler_trace.h"

#include <nlohmann/json.hpp>

#include "client/workloads/aten_call.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr int kMaxEventDepth = 16;
constexpr const char* kInputKeys[] = {"Input Dims", "Input Strides", "Input type",
                                      "Concrete Inputs"};

// Whether the first operator that the text names is a product, which is true of few events.
bool MentionsProduct(absl::string_view text) {
  const size_t start = text.find("\"aten::");
  if (start == absl::string_view::npos) return false;
  text.remove_prefix(start + 1);
  return IsAtenProduct(text.substr(0, text.find('"')));
}

// These give null, or nothing, for a value that is absent or of another type.
const Json& Member(const Json& object, const char* key) {
  static const Json kNull;
  return object.contains(key) ? object[key] : kNull;
}

Json Element(const Json& array, size_t index) {
  return array.is_array() && index < array.size() ? array[index] : Json();
}

std::string Text(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

double Number(const Json& value) { return value.is_number() ? value.get<double>() : 0; }

std::vector<int64_t> Integers(const Json& array) {
  std::vector<int64_t> integers;
  for (const Json& value : array) {
    if (value.is_number_integer()) integers.push_back(value.get<int64_t>());
  }
  return integers;
}

absl::StatusOr<Entry> EntryOf(const std::string& name, const Json& arguments) {
  const Json& sizes = Member(arguments, "Input Dims");
  if (sizes.empty())
    return InvalidArgument(name, " has no shapes; profile with record_shapes=True");
  std::vector<AtenInput> inputs;
  inputs.reserve(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    inputs.push_back({.type = Text(Element(Member(arguments, "Input type"), i)),
                      .value = Text(Element(Member(arguments, "Concrete Inputs"), i)),
                      .sizes = Integers(Element(sizes, i)),
                      .strides = Integers(Element(Member(arguments, "Input Strides"), i))});
  }
  return EntryOfAtenCall(name, std::move(inputs));
}

}  // namespace

bool ProfilerTrace::Feed(absl::string_view block) {
  events_.Feed(block, [this](int64_t line, absl::string_view text) {
    if (MentionsProduct(text) && has_room()) TakeEvent(line, text);
  });
  return has_room();
}

bool ProfilerTrace::has_room() const {
  return calls_.size() <= kMaxWorkloadRows && latest_.size() <= kMaxWorkloadRows;
}

void ProfilerTrace::TakeEvent(int64_t line, absl::string_view text) {
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth < kMaxEventDepth;
  };
  const Json event = Json::parse(text.begin(), text.end(), is_shallow, /*allow_exceptions=*/false);
  if (event.is_discarded()) {
    builder_.Skip(line, InvalidArgument("the event is not valid JSON in UTF-8"));
    return;
  }
  const std::string name = Text(Member(event, "name"));
  if (!IsAtenProduct(name) || Text(Member(event, "ph")) != "X") return;

  const Json& arguments = Member(event, "args");
  std::string signature = name;
  for (const char* key : kInputKeys) signature += Member(arguments, key).dump();
  const auto [known, is_new] = positions_.emplace(signature, calls_.size());
  if (is_new) {
    calls_.push_back({.entry = EntryOf(name, arguments), .first_line = line});
    if (calls_.back().entry.ok() && !arguments.contains("Input Strides")) {
      builder_.Warn("the trace has no strides, so each product is listed with the layout rcr");
    }
  }
  const double start_us = Number(Member(event, "ts"));
  Count(Member(event, "pid").dump() + " " + Member(event, "tid").dump(),
        {name, start_us, start_us + Number(Member(event, "dur")), known->second});
}

// A thread's events come in the order of their starts. Autocast and DTensor call an operator again
// with the operands that are really multiplied, so the inner call counts. Any other operator inside
// a product does a piece of its work, as when a CPU loops over a batch, so the outer one counts.
void ProfilerTrace::Count(const std::string& thread, const Span& span) {
  Span& latest = latest_[thread];
  const double middle_us = (span.start_us + span.end_us) / 2;  // The ends are rounded.
  if (middle_us > latest.start_us && middle_us < latest.end_us) {
    if (span.name != latest.name) return;
    --calls_[latest.position].count;
  }
  ++calls_[span.position].count;
  latest = span;
}

absl::Status ProfilerTrace::Finish() {
  if (!has_room()) {
    return InvalidArgument("more than ", WithCommas(kMaxWorkloadRows),
                           " different calls; profile fewer steps");
  }
  if (!events_.complete()) return InvalidArgument("the trace is cut short; export it again");
  for (Calls& calls : calls_) {
    if (calls.count == 0) continue;
    if (calls.entry.ok()) calls.entry->count = calls.count;
    HONE_RETURN_IF_ERROR(builder_.AddOrSkip(calls.first_line, calls.entry));
  }
  return builder_.Finish(
      "the trace has no product such as aten::mm; profile with ProfilerActivity.CPU too");
}

}  // namespace hone
