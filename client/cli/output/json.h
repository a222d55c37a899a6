// What --json prints: Protobuf's JSON mapping on one line, with .proto names and with defaults.
#pragma once

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/str_cat.h"

namespace google::protobuf {
class Message;
}

namespace hone::cli {

using JsonValue = nlohmann::ordered_json;

std::string Json(const google::protobuf::Message& message);

// For a message inside another object.
JsonValue ValueOf(const google::protobuf::Message& message);

// Bytes that are no UTF-8, as in some files' names, become U+FFFD.
std::string JsonLine(const JsonValue& value);

// Prints a verb's result as a line: `value` with --json, else the pieces of `text`.
template <typename... Pieces>
void PrintEither(bool json, const JsonValue& value, const Pieces&... text) {
  std::cout << (json ? JsonLine(value) : absl::StrCat(text...)) << "\n";
}

}  // namespace hone::cli
