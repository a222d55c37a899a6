#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace hone {

// A whole number as a spreadsheet or a data frame wrote it, in plain digits: "4096" for "4096.0"
// and "4.096E+03", and for "4,096" where commas also separate the cells. Anything else comes back
// as it is, for the caller to refuse. That includes "4.000", whose point may group thousands, and
// "4.10E+03", which has lost a digit.
std::string PlainDigits(absl::string_view cell, char separator);

}  // namespace hone
