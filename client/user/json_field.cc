#include "client/user/json_field.h"

#include <nlohmann/json.hpp>

#include "support/status.h"

namespace hone::user {

JsonField JsonField::operator[](const char* key) const {
  return {exists() && value_->contains(key) ? &value_->at(key) : nullptr,
          absl::StrCat(place_, place_.empty() ? "" : ".", key)};
}

bool JsonField::exists() const { return value_ != nullptr && !value_->is_null(); }
bool JsonField::is_list() const { return exists() && value_->is_array(); }

absl::StatusOr<std::vector<JsonField>> JsonField::Items() const {
  std::vector<JsonField> items;
  if (!exists()) return items;
  if (!is_list()) return Error("it must be a list");
  for (const nlohmann::json& item : *value_) {
    items.push_back({&item, absl::StrCat(place_, "[", items.size(), "]")});
  }
  return items;
}

absl::StatusOr<std::string> JsonField::Text() const {
  if (!exists()) return Error("it is missing");
  if (value_->is_string()) return value_->get<std::string>();
  if (value_->is_boolean()) return value_->get<bool>() ? "1" : "0";
  if (value_->is_number()) return value_->dump();
  return Error(is_list() ? "a list must be in quotes here, as in \"[1, 2]\""
                         : "it must be a string or a number");
}

absl::StatusOr<std::string> JsonField::TextOr(absl::string_view fallback) const {
  return exists() ? Text() : std::string(fallback);
}

absl::Status JsonField::Error(absl::string_view message) const {
  return InvalidArgument(place_, ": ", message);
}

}  // namespace hone::user
