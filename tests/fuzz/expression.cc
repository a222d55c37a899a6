// A libFuzzer target. Any text gives one line of error, or a value whose text reads back as it.
#include "kernels/user/expression.h"

#include "tests/fuzz/checks.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hone::user::Value;
  const std::string names[] = {"x", "words"};
  const Value values[] = {Value(12), Value(Value::List{Value("a"), Value("b")})};
  const auto expression = hone::user::Expression::Parse(hone::fuzz::TextOf(data, size), names);
  if (hone::fuzz::IsRefused(expression)) return 0;
  const absl::StatusOr<Value> value = expression->Evaluate(values);
  if (hone::fuzz::IsRefused(value) || !value->IsNumber()) return 0;
  hone::fuzz::Require(Value::Read(value->ToString()).ToNumber() == value->ToNumber());
  return 0;
}
