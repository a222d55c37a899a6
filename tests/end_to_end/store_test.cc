// The store neither races nor rots, and a file that is not the daemon's to change stays as it is.
#include <sys/resource.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/outsider.h"

namespace hone::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr const char* kQuickTune = "tune --dtype f32 --families narrow ";

class Store : public EndToEnd {
 protected:
  void TuneOneAndStop() {
    StartPlantedDaemon();
    ASSERT_THAT(Hone(absl::StrCat(kQuickTune, "8x8x8")), Exits(0));
    daemon_->Signal(SIGTERM);
    ASSERT_THAT(daemon_->Wait(), Exits(0));
  }

  // Another process reads the file: closing it here would drop an Outsider's locks.
  std::string Checksum() const {
    return Process({.words = {"sha256sum", database_}, .folder = folder_}).Wait().out;
  }

  void ExpectRefusal(const std::string& cause, const std::string& fix) {
    const std::string before = Checksum();
    Command command = DaemonCommand("--log-level error --listen unix:second.sock");
    command.obeys_permissions = true;
    const Finished finished = Process(command).Wait();
    EXPECT_THAT(finished, AllOf(Exits(1, database_), Exits(1, cause), Exits(1, fix)));
    EXPECT_EQ(Lines(finished.err).size(), 1);
    EXPECT_THAT(before, HasSubstr(database_));
    EXPECT_EQ(Checksum(), before);
  }
};

TEST_F(Store, RefusesATextFile) {
  Write(database_, "m,n,k\n1,2,3\n");
  ExpectRefusal("not a hone database", "--db");
}

TEST_F(Store, RefusesAnotherProgramsDatabase) {
  Outsider(database_).Run("CREATE TABLE songs (title)");
  ExpectRefusal("not a hone database", "--db");
}

TEST_F(Store, RefusesANewerDatabase) {
  TuneOneAndStop();
  Outsider(database_).Run("PRAGMA user_version = 1000");
  ExpectRefusal("newer", "upgrade hone");
}

TEST_F(Store, RefusesALockedDatabase) {
  TuneOneAndStop();
  Outsider holder(database_);
  holder.Run("BEGIN EXCLUSIVE");
  ExpectRefusal("locked", "close that program");
}

TEST_F(Store, OnAReadOnlyDiskTuningFailsAndLookUpsGoOn) {
  using std::filesystem::perms;
  for (const int signal : {SIGTERM, SIGKILL}) {
    StartPlantedDaemon();
    ASSERT_THAT(Hone(absl::StrCat(kQuickTune, "8x8x", signal)), Exits(0));
    daemon_->Signal(signal);
    daemon_->Wait();
    const auto set_writable = [this](std::filesystem::perm_options option) {
      std::filesystem::permissions(database_.parent_path(), perms::owner_write, option);
      for (const auto& file : std::filesystem::directory_iterator(database_.parent_path())) {
        std::filesystem::permissions(file, perms::owner_write, option);
      }
    };
    set_writable(std::filesystem::perm_options::remove);
    Command command = DaemonCommand();
    command.words[0] = Program("honed-planted");
    command.obeys_permissions = true;
    StartDaemon(command);
    ExpectRunIsRight(absl::StrCat("8x8x", signal, " --dtype f32"));
    EXPECT_THAT(Hone(absl::StrCat(kQuickTune, "9x9x9")), Exits(1, "is read-only"));
    EXPECT_EQ(Metric("hone_store_writable"), 0);
    std::filesystem::remove(folder_ / "rescued.db");
    EXPECT_THAT(Hone("backup rescued.db"), Exits(0));
    set_writable(std::filesystem::perm_options::add);
  }
}

TEST_F(Store, ASecondDaemonSaysSoAndLeavesTheFirstAlone) {
  StartDaemon();
  ExpectRefusal("another honed", "--db");
  EXPECT_THAT(Hone("--local devices"), Exits(1, "leave out --local"));
  EXPECT_THAT(Hone("devices"), Exits(0));
}

TEST_F(Store, OnAFullDiskTuningFailsAndLookUpsGoOn) {
  StartPlantedDaemon();
  ASSERT_THAT(Hone(absl::StrCat(kQuickTune, "8x8x8")), Exits(0));
  rlimit limit = {std::filesystem::file_size(database_.string() + "-wal"), RLIM_INFINITY};
  ASSERT_EQ(prlimit(daemon_->pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  EXPECT_THAT(Hone(absl::StrCat(kQuickTune, "9x9x9")), Exits(1, "free space"));
  EXPECT_EQ(Metric("hone_store_writable"), 0);
  EXPECT_EQ(One<v1::Choice>("lookup 8x8x8 --dtype f32").match(), v1::MATCH_EXACT);

  limit.rlim_cur = RLIM_INFINITY;
  ASSERT_EQ(prlimit(daemon_->pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  EXPECT_THAT(Hone(absl::StrCat(kQuickTune, "9x9x9")), Exits(0));
}

TEST_F(Store, ATruncatedBinaryIsAMissAndTuningMendsIt) {
  TuneOneAndStop();
  Outsider(database_).Run("UPDATE binaries SET bytes = substr(bytes, 1, 100)");
  StartPlantedDaemon();
  EXPECT_THAT(Hone("run 8x8x8 --dtype f32"), Exits(3));
  EXPECT_THAT(Hone("lookup 8x8x8 --dtype f32"), Exits(3));
  EXPECT_THAT(Hone(absl::StrCat(kQuickTune, "8x8x8")), Exits(0));
  ExpectRunIsRight("8x8x8 --dtype f32");
}

}  // namespace
}  // namespace hone::test
