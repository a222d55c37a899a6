// tests/python/test_profiler.py reads what the real profiler writes.
#include "client/workloads/trace_events.h"
#include "tests/client/rows.h"

namespace hone::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kProduct =
    R"({"ph": "X", "name": "aten::mm", "tid": 1, "ts": 10, "dur": 5, "args": {
        "Input type": ["float", "float"], "Input Dims": [[2, 4], [4, 3]],
        "Input Strides": [[4, 1], [3, 1]]}})";

std::string Trace(absl::string_view events) {
  return absl::StrCat(R"({"devices": [{"id": 0}], "traceEvents": [)", events, "]}");
}

std::string Changed(absl::string_view from, absl::string_view to) {
  return absl::StrReplaceAll(kProduct, {{from, to}});
}

TEST(ProfilerTrace, BlocksMayEndAnywhere) {
  const std::string odd = R"({"name": "a \"}]\\"})";
  const std::string trace = Trace(odd + ",\n" + kProduct);
  for (size_t size = 1; size <= trace.size(); ++size) {
    TraceEvents events;
    std::vector<std::string> seen;
    for (size_t start = 0; start < trace.size(); start += size) {
      events.Feed(trace.substr(start, size), [&](int64_t line, absl::string_view event) {
        seen.push_back(absl::StrCat(line, event));
      });
    }
    EXPECT_THAT(seen, ElementsAre("1" + odd, absl::StrCat(2, kProduct)));
    EXPECT_TRUE(events.complete());
  }
}

TEST(ProfilerTrace, CallsAtOneTimeOnTwoThreadsBothCount) {
  EXPECT_THAT(Problems(Trace(Changed(R"("tid": 1)", R"("tid": 2)") + "," + kProduct)),
              ElementsAre("2x3x4 --dtype f32 --layout rrr * 2"));
}

TEST(ProfilerTrace, WarnsThatItLacksStrides) {
  const std::string trace = Trace(Changed("Input Strides", "Other"));
  EXPECT_THAT(Problems(trace), ElementsAre("2x3x4 --dtype f32 * 1"));
  EXPECT_THAT(ParseWorkload(trace)->warnings, ElementsAre(HasSubstr("has no strides")));
}

TEST(ProfilerTrace, ErrorsNameTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {Trace(""), "the trace has no product"},
      {Trace(kProduct).substr(0, 100), "the trace is cut short"},
      {Trace(Changed("Input Dims", "Other")), "profile with record_shapes=True"},
      {Trace(Changed("[4, 3]", "[5, 3]")), "no problem for aten::mm of 2x4 and 5x3"},
      {Trace(Changed("[4, 3]", "\"x\"")), "no problem for aten::mm of 2x4 and "},
      {Trace(Changed("aten::mm", "aten::addmm")), "aten::addmm has too few inputs"},
      {Trace(Changed("aten::mm", "aten::addbmm")), "hone does not read aten::addbmm"},
      {Trace(Changed("10,", "10")), "line 1: the event is not valid JSON"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(Rows(text), ElementsAre(HasSubstr(error)));
}

}  // namespace
}  // namespace hone::test
