#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/workloads/records.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr size_t kMaxDepth = 64;
// No format's keys come near it, so a longer one can be cut.
constexpr size_t kMaxKeyBytes = 200;
constexpr size_t kMaxMessageBytes = 200;

// Python writes Infinity, -Infinity and NaN, which JSON lacks. They become strings.
std::string QuoteNonFinite(absl::string_view text) {
  std::string quoted;
  bool in_string = false;
  while (!text.empty()) {
    size_t length = text.front() == '\\' ? 2 : 1;
    absl::string_view quote;
    if (text.front() == '"') in_string = !in_string;
    if (!in_string && absl::StrContains("I-N", text.front())) {
      for (const absl::string_view word : {"Infinity", "-Infinity", "NaN"}) {
        if (!absl::StartsWith(text, word)) continue;
        length = word.size();
        quote = "\"";
      }
    }
    absl::StrAppend(&quoted, quote, text.substr(0, length), quote);
    text.remove_prefix(std::min(length, text.size()));
  }
  return quoted;
}

// The parser's events, which unlike its tree come with a position in the text.
class Flattener : public nlohmann::json::json_sax_t {
 public:
  Flattener(absl::string_view text, TakeRecord take)
      : text_(text), stream_(std::string(text)), take_(take) {}

  absl::Status Read() {
    while (status_.ok() && !(stream_ >> std::ws).eof()) {
      nlohmann::json::sax_parse(stream_, this, nlohmann::json::input_format_t::json,
                                /*strict=*/false, /*ignore_comments=*/true);
    }
    return status_;
  }

  bool null() override { return Value(""); }
  bool boolean(bool value) override { return Value(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Value(absl::StrCat(value)); }
  bool number_unsigned(uint64_t value) override { return Value(absl::StrCat(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Value(text); }
  bool string(std::string& value) override { return Value(absl::StripAsciiWhitespace(value)); }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }

  bool start_object(size_t /*size*/) override {
    if (keys_.size() == kMaxDepth) {
      return Fail(absl::StrCat("objects are nested more than ", kMaxDepth, " deep"));
    }
    if (keys_.empty()) record_line_ = Line();
    keys_.emplace_back();
    return true;
  }

  bool key(std::string& name) override {
    const std::string parent = keys_.size() == 1 ? "" : keys_[keys_.size() - 2] + ".";
    keys_.back() = (parent + FieldName(name)).substr(0, kMaxKeyBytes);
    return true;
  }

  bool end_object() override {
    keys_.pop_back();
    if (keys_.empty()) status_ = take_(record_line_, std::exchange(record_, {}));
    return status_.ok();
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // What comes before the colon counts lines from the start of the last object.
    const absl::string_view message = error.what();
    const size_t colon = message.find(": ");
    const absl::string_view cause = message.substr(colon == message.npos ? 0 : colon + 2);
    return Fail("not valid JSON: " + OneLine(cause.substr(0, kMaxMessageBytes)));
  }

 private:
  bool Value(absl::string_view text) {
    if (keys_.empty()) return Fail(Quoted(text) + " stands where an object should");
    if (text.empty()) return true;
    std::string& value = record_[keys_.back()];
    absl::StrAppend(&value, value.empty() ? "" : ",", text);
    return true;
  }

  bool Fail(absl::string_view cause) {
    status_ = OnLine(Line(), InvalidArgument(cause));
    return false;
  }

  int64_t Line() {
    const size_t position = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    line_ += std::ranges::count(text_.substr(counted_, position - counted_), '\n');
    counted_ = position;
    return line_;
  }

  const absl::string_view text_;
  std::istringstream stream_;
  const TakeRecord take_;
  absl::Status status_;
  size_t counted_ = 0;  // The bytes that `line_` accounts for.
  int64_t line_ = 1;
  int64_t record_line_ = 0;
  FieldValues record_;
  std::vector<std::string> keys_;  // The whole current key of each open object.
};

}  // namespace

bool LooksLikeJson(absl::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const bool array = absl::ConsumePrefix(&text, "[");
  text = absl::StripLeadingAsciiWhitespace(text);
  return absl::StartsWith(text, "{") || (array && absl::StartsWith(text, "]"));
}

absl::Status ReadJsonRecords(absl::string_view text, TakeRecord take) {
  const bool is_plain = !absl::StrContains(text, "Infinity") && !absl::StrContains(text, "NaN");
  return is_plain ? Flattener(text, take).Read() : Flattener(QuoteNonFinite(text), take).Read();
}

}  // namespace hone
