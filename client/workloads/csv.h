// Separated values, as RFC 4180 has them and as spreadsheets bend them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone {

// Lines may end in LF, CRLF or CR. Space around a cell is dropped.
class CsvReader {
 public:
  // The text must outlive the reader.
  CsvReader(absl::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool done() const { return rest_.empty(); }
  char separator() const { return separator_; }

  // The line that the next row starts on, from 1.
  int line() const { return line_; }

  // At least one cell.
  absl::StatusOr<std::vector<std::string>> NextRow();

 private:
  absl::StatusOr<std::string> NextCell();
  bool ConsumeLineEnd();

  absl::string_view rest_;
  char separator_;
  int line_ = 1;
};

// The cells with commas between them, quoted where they need it, and a line end.
std::string CsvLine(const std::vector<std::string>& cells);

}  // namespace hone
