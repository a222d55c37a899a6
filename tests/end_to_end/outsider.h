#pragma once

#include <filesystem>
#include <string>

struct sqlite3;

namespace hone::test {

// Another program's connection to a database.
class Outsider {
 public:
  explicit Outsider(const std::filesystem::path& file);
  Outsider(const Outsider&) = delete;
  Outsider& operator=(const Outsider&) = delete;
  ~Outsider();

  // The first column of the last row.
  std::string Run(const char* statements);

 private:
  sqlite3* handle_ = nullptr;
};

}  // namespace hone::test
