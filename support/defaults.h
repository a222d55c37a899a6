// Where honed keeps its state and listens, unless it is told otherwise. Clients look there too.
#pragma once

#include <cstdlib>
#include <filesystem>

namespace hone {

inline constexpr const char* kServiceSocket = "/run/hone/honed.sock";
inline constexpr const char* kServiceUser = "hone";
inline constexpr const char* kDefaultMetricsAddress = "127.0.0.1:9453";
inline constexpr const char* kSqliteMagic = "SQLite format 3";  // How a database starts.

// Of the environment. Empty if it is not set.
inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// $XDG_STATE_HOME/hone/hone.db. As the XDG specification says, a value that is not an absolute path
// counts as ~/.local/state.
inline std::filesystem::path DefaultDatabasePath() {
  const std::filesystem::path state = Variable("XDG_STATE_HOME");
  const std::filesystem::path home = Variable("HOME");
  return (state.is_absolute() ? state : home / ".local/state") / "hone/hone.db";
}

inline std::filesystem::path SocketBeside(const std::filesystem::path& database) {
  return database.parent_path() / "honed.sock";
}

}  // namespace hone
