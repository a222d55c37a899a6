// SQLite's C interface, with statuses.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "support/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone::sql {

struct Blob {
  absl::string_view bytes;
};

using Parameters = std::initializer_list<std::variant<int64_t, double, absl::string_view, Blob>>;

// One row of a result. Its bytes last until the next row.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  int64_t Integer(int column) const;
  double Real(int column) const;
  absl::string_view Bytes(int column) const;
  std::string Copy(int column) const { return std::string(Bytes(column)); }

 private:
  sqlite3_stmt* statement_;
};

inline std::string FirstColumn(const Row& row) { return row.Copy(0); }

using RowVisitor = absl::FunctionRef<void(const Row&)>;

enum class Mode : uint8_t {
  kWrite,
  kRead,
  kImmutable,  // Reads with no lock and no journal, for a disk on which neither can be made.
};

// For one thread at a time. Every error names the file and says what to do.
class Connection {
 public:
  // The file must exist. Until AllowCheckpoints(), a connection that only reads leaves it as it is.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::filesystem::path& path,
                                                          Mode mode = Mode::kWrite);

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void AllowCheckpoints();

  // Any number of statements, without parameters.
  absl::Status RunScript(const std::string& script);

  // One statement, which is prepared once and kept.
  absl::Status Run(
      absl::string_view statement, Parameters parameters = {},
      RowVisitor visit = [](const Row&) {});

  // The first column of the last row, or zero if there is no row.
  absl::StatusOr<int64_t> Integer(absl::string_view statement, Parameters parameters = {});
  // The same as bytes, which are empty if there is no row.
  absl::StatusOr<std::string> Bytes(absl::string_view statement, Parameters parameters);

  // What `convert` makes of each row.
  template <typename Convert, typename Item = std::invoke_result_t<Convert, const Row&>>
  absl::StatusOr<std::vector<Item>> Rows(absl::string_view statement, Parameters parameters,
                                         Convert convert) {
    std::vector<Item> items;
    HONE_RETURN_IF_ERROR(
        Run(statement, parameters, [&](const Row& row) { items.push_back(convert(row)); }));
    return items;
  }

  // Lets statements call a function from bytes to a blob.
  absl::Status Define(const char* name, std::string (*function)(absl::string_view));

  // Commits all that `write` does, or nothing.
  absl::Status Transaction(absl::FunctionRef<absl::Status()> write);

  // Replaces all of another database with one snapshot of this one.
  absl::Status CopyTo(Connection& other);

  const std::string& path() const { return path_; }

  // Whether the latest error was that of a full, faulty or read-only disk.
  bool DiskRefusedWrite() const;

 private:
  explicit Connection(std::string path) : path_(std::move(path)) {}

  absl::Status StatusOf(int code);

  const std::string path_;
  sqlite3* handle_ = nullptr;
  int last_error_ = 0;
  absl::flat_hash_map<std::string, sqlite3_stmt*> prepared_;
};

}  // namespace hone::sql
