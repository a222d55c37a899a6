#include "client/workloads/trace_events.h"

namespace hone {
namespace {

constexpr int kKeyDepth = 1;
constexpr int kArrayDepth = 2;
// A product's event has under 1 KiB, or a few more with its call stack. Longer ones are cut.
constexpr size_t kMaxEventBytes = 1 << 20;

}  // namespace

void TraceEvents::Feed(absl::string_view block, Take take) {
  size_t start = 0;  // Of the open event's part in this block.
  for (size_t i = 0; i < block.size() && !done_; ++i) {
    const char byte = block[i];
    if (byte == '\n') ++line_;
    if (in_string_) {
      in_string_ = escaped_ || byte != '"';
      escaped_ = !escaped_ && byte == '\\';
      if (in_string_ && depth_ == kKeyDepth) Keep(block.substr(i, 1));
    } else if (byte == '"') {
      in_string_ = true;
      if (depth_ == kKeyDepth) text_.clear();
    } else if (byte == '{' || byte == '[') {
      if (depth_ == kArrayDepth) start = i;
      Open(byte);
    } else if (byte == '}' || byte == ']') {
      --depth_;
      done_ = depth_ < (recognised_ ? kArrayDepth : kKeyDepth);
      if (!recognised_ || depth_ != kArrayDepth) continue;
      Keep(block.substr(start, i + 1 - start));
      take(event_line_, text_);
    }
  }
  if (recognised_ && depth_ > kArrayDepth) Keep(block.substr(start));
}

void TraceEvents::Open(char bracket) {
  if (depth_ == kKeyDepth) recognised_ = bracket == '[' && text_ == "traceEvents";
  if (depth_ == kArrayDepth) {
    text_.clear();
    event_line_ = line_;
  }
  ++depth_;
}

void TraceEvents::Keep(absl::string_view text) {
  if (text_.size() < kMaxEventBytes) text_.append(text.data(), text.size());
}

}  // namespace hone
