// A child program, as a user's shell would run it.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace hone::test {

// Only a broken program takes this long, however busy the host.
inline constexpr absl::Duration kPatience = absl::Minutes(2);

// Whether `condition` came true within kPatience.
bool Eventually(const std::function<bool()>& condition);

struct Finished {
  int status = 0;  // The exit code, or 128 plus the signal.
  std::string out;
  std::string err;
};

struct Command {
  std::vector<std::string> words;
  std::map<std::string, std::string> environment;  // Added to this process's.
  std::filesystem::path folder;                    // Where it runs, and where its output is kept.
  std::filesystem::path terminal;                  // Takes its standard error, if given.
  bool obeys_permissions = false;                  // Even as root.
};

// It is killed when this object or this process ends.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool Running();
  void Signal(int signal);

  // What it has written so far.
  std::string Out() const;
  std::string Err() const;

  // Fails the test, and kills it, if it outlasts kPatience.
  Finished Wait();

 private:
  std::filesystem::path out_;
  std::filesystem::path err_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

}  // namespace hone::test
