#include "tests/end_to_end/outsider.h"

#include <gtest/gtest.h>
#include <sqlite3.h>

namespace hone::test {

Outsider::Outsider(const std::filesystem::path& file) {
  std::filesystem::create_directories(file.parent_path());
  EXPECT_EQ(sqlite3_open(file.c_str(), &handle_), SQLITE_OK);
}

Outsider::~Outsider() { sqlite3_close(handle_); }

std::string Outsider::Run(const char* statements) {
  std::string value;
  const auto keep = [](void* out, int, char** columns, char**) {
    *static_cast<std::string*>(out) = columns[0];
    return 0;
  };
  EXPECT_EQ(sqlite3_exec(handle_, statements, keep, &value, nullptr), SQLITE_OK)
      << sqlite3_errmsg(handle_);
  return value;
}

}  // namespace hone::test
