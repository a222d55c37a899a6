#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace hone {

// Cuts a trace in Chrome's format into the texts of its events, and holds only one at a time. It
// follows strings and brackets alone, since parsing all of a trace takes many times as long.
class TraceEvents {
 public:
  using Take = absl::FunctionRef<void(int64_t line, absl::string_view event)>;

  // Blocks may end anywhere.
  void Feed(absl::string_view block, Take take);

  // Whether the text is an object with the array "traceEvents".
  bool recognised() const { return recognised_; }

  // Whether that array has ended.
  bool complete() const { return recognised_ && done_; }

 private:
  void Open(char bracket);
  void Keep(absl::string_view text);

  std::string text_;  // The last key before the array, and then the open event.
  int64_t line_ = 1;
  int64_t event_line_ = 0;
  int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool recognised_ = false;
  bool done_ = false;
};

}  // namespace hone
