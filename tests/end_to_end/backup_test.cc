// Backups, restores, checks, and the databases of earlier versions.
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/outsider.h"

namespace hone::test {
namespace {

using ::testing::HasSubstr;

constexpr const char* kQuickTune = "tune --dtype f32 --families narrow ";

class Backups : public Gated {
 protected:
  void Tune(const char* rest) const { ASSERT_THAT(Hone(absl::StrCat(kQuickTune, rest)), Exits(0)); }
  std::string Served() const { return Hone("--json list").out; }
};

TEST_F(Backups, OneTakenAmidAJobRestoresIntoAnEmptyStore) {
  Tune("8x8x8");
  const std::string served = Served();
  const std::string trials = Hone("trials 8x8x8 --dtype f32 --csv").out;
  const auto held = StartHone(TuneLine());
  ASSERT_TRUE(Eventually([this] { return Metric("hone_running_jobs") == 1; }));
  ASSERT_THAT(Hone("backup copy.db"), Exits(0));

  StartPlantedDaemon("--db new.db");
  EXPECT_EQ(Hone("restore copy.db").out, "Restored 1 choice\n");
  EXPECT_EQ(Hone("restore copy.db").out, "Restored 0 choices\n");
  EXPECT_EQ(Served(), served);
  EXPECT_EQ(Hone("trials 8x8x8 --dtype f32 --csv").out, trials);
  ExpectRunIsRight("8x8x8 --dtype f32");
  EXPECT_THAT(Hone("check"), Exits(0));
}

TEST_F(Backups, ARestoreBringsChoicesBackAndRemovesNone) {
  Tune("8x8x8");
  const std::string first = Served();
  ASSERT_THAT(Hone("backup copy.db"), Exits(0));
  Tune("8x8x8 --force");
  Tune("9x9x9");
  ASSERT_THAT(Served(), testing::Not(HasSubstr(first)));
  ASSERT_THAT(Hone("restore copy.db"), Exits(0));
  const std::string restored = Served();
  EXPECT_THAT(restored, testing::AllOf(HasSubstr(first), HasSubstr(R"("m":9)")));
  StartPlantedDaemon();
  EXPECT_EQ(Served(), restored);
}

TEST_F(Backups, ARestoreUndoesNoLaterPinReleaseOrRevocation) {
  for (const char* shape : {"7x8x8", "8x8x8", "9x8x8"}) Tune(shape);
  ASSERT_THAT(Hone("pin 7x8x8 --dtype f32"), Exits(0));
  ASSERT_THAT(Hone("backup copy.db"), Exits(0));
  Tune("8x8x8 --force");
  for (const char* line : {"pin --release 7x8x8", "pin 8x8x8", "revoke 9x8x8"})
    ASSERT_THAT(Hone(absl::StrCat(line, " --dtype f32")), Exits(0));
  const std::string served = Served();
  EXPECT_EQ(Hone("restore copy.db").out, "Restored 0 choices\n");
  EXPECT_EQ(Served(), served);
}

TEST_F(Backups, NoCommandWritesToAFileOfAStore) {
  Tune("8x8x8");
  std::filesystem::create_symlink("hone/hone.db-wal", folder_ / "link");
  for (const char* line : {"report -o ", "compile 8x8x8 --arch x86-64 -o ", "export ", "backup "}) {
    for (const char* file : {"hone/hone.db", "hone/hone.db-wal", "hone/../hone/hone.db-shm",
                             "hone/hone.db-journal", "link", "test.sock.lock"}) {
      EXPECT_THAT(Hone(absl::StrCat(line, file)), Exits(2, "replace")) << line << file;
    }
  }
  EXPECT_THAT(Hone("check"), Exits(0));
}

// With no name at any time, nothing can be left whenever a process is killed.
TEST_F(Backups, CompilersAndWritersNameNoFileBeforeItIsWhole) {
  std::filesystem::create_directory(folder_ / "tmp");
  environment_["TMPDIR"] = folder_ / "tmp";
  environment_["HONE_NO_KERNEL_CACHE"] = "1";
  StartPlantedDaemon();
  const int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  ASSERT_GE(inotify_add_watch(watch, (folder_ / "tmp").c_str(), IN_CREATE), 0);
  const auto take_names = [watch] {
    std::vector<std::string> names;
    alignas(inotify_event) std::array<char, 4096> events;
    const ssize_t bytes = read(watch, events.data(), events.size());
    for (ssize_t at = 0; at < bytes;) {
      const auto* event = reinterpret_cast<const inotify_event*>(&events[at]);
      names.emplace_back(event->name);
      at += static_cast<ssize_t>(sizeof *event + event->len);
    }
    return names;
  };
  Tune("8x8x8");
  ASSERT_THAT(Hone("compile 8x8x8 --arch x86-64 -o tmp/kernel.so"), Exits(0));
  ASSERT_THAT(Hone("export tmp/all.hone"), Exits(0));
  EXPECT_THAT(take_names(), testing::ElementsAre("kernel.so", "all.hone"));
  close(watch);
}

TEST_F(Backups, AKilledBackupOrRestoreLeavesNothing) {
  const std::filesystem::path transit = folder_ / "transit";
  std::filesystem::create_directory(transit);
  const auto has_file_there = [&transit](const Process& process) {
    std::error_code gone;
    return std::ranges::any_of(
        std::filesystem::directory_iterator(absl::StrCat("/proc/", process.pid(), "/fd")),
        [&](const auto& each) {
          const std::string file = read_symlink(each.path(), gone);
          return file.starts_with(transit.string()) && file.ends_with("(deleted)");
        });
  };
  environment_["TMPDIR"] = transit;
  environment_["HONE_SERVER"] = "";
  StartPlantedDaemon("--listen unix:hone/honed.sock");
  ASSERT_EQ(mkfifo((folder_ / "slow.db").c_str(), 0600), 0);
  const auto restore = StartHone("restore slow.db");
  ASSERT_TRUE(Eventually([&] { return has_file_there(*daemon_); }));
  daemon_->Signal(SIGSTOP);
  // A user who has a store would first wait for the daemon to answer.
  std::filesystem::remove(database_);
  auto backup = StartHone("backup transit/copy.db");
  ASSERT_TRUE(Eventually([&] { return has_file_there(*backup); }));
  backup.reset();
  daemon_.reset();
  EXPECT_TRUE(std::filesystem::is_empty(transit));
}

TEST_F(Backups, ABadFileChangesNothing) {
  Tune("8x8x8");
  ASSERT_THAT(Hone("backup copy.db"), Exits(0));
  EXPECT_THAT(Hone("backup hone/hone.db"), Exits(2, "exists"));
  EXPECT_THAT(Hone("backup copy.db"), Exits(2, "exists"));
  Write("moved.db-wal", "a killed daemon's");
  EXPECT_THAT(Hone("backup moved.db"), Exits(2, "moved.db-wal exists"));
  EXPECT_THAT(Hone("restore hone/hone.db"), Exits(2, "hone.db-wal"));
  EXPECT_THAT(Hone("--local --db typo.db check"), Exits(2, "no database"));
  EXPECT_THAT(Hone("backup absent/copy.db"), Exits(1, "absent/copy.db"));
  const std::string copy = Read("copy.db");
  Write("empty.db", "");
  Write("text.db", "m,n,k\n");
  Write("cut.db", copy.substr(0, copy.size() / 2));
  Write("newer.db", copy);
  Outsider(folder_ / "newer.db").Run("PRAGMA user_version = 99");
  Write("rotten.db", copy);
  Outsider(folder_ / "rotten.db").Run("UPDATE plans SET bytes = 'x'");

  StartPlantedDaemon("--db new.db");
  for (const auto& [file, cause] :
       std::map<std::string, std::string>{{"empty.db", "it is empty"},
                                          {"text.db", "it is not a hone database"},
                                          {"cut.db", "it is damaged"},
                                          {"newer.db", "newer hone"},
                                          {"rotten.db", "checksum"},
                                          {"absent.db", "cannot read"}}) {
    EXPECT_THAT(Hone("restore " + file), Exits(2, cause));
  }
  EXPECT_EQ(Served(), "");
}

TEST_F(Backups, ACheckFindsRotAndARestoreMendsIt) {
  Tune("8x8x8");
  ASSERT_THAT(Hone("backup copy.db"), Exits(0));
  Outsider(database_).Run("UPDATE binaries SET bytes = substr(bytes, 1, 100)");
  const Finished check = Hone("check");
  EXPECT_THAT(check, Exits(1, "hone restore"));
  EXPECT_THAT(check.out, HasSubstr("fails its checksum"));
  EXPECT_THAT(Hone("run 8x8x8 --dtype f32"), Exits(3));
  ASSERT_THAT(Hone("restore copy.db"), Exits(0));
  EXPECT_THAT(Hone("check"), Exits(0));
  ExpectRunIsRight("8x8x8 --dtype f32");
}

TEST_F(Backups, ACheckFindsAChoiceThatCannotBeServed) {
  Tune("8x8x8");
  ASSERT_THAT(Hone("backup copy.db"), Exits(0));
  for (const char* damage : {"UPDATE choices SET message = x'ffffffff'", "DELETE FROM plans"}) {
    Outsider(database_).Run(damage);
    EXPECT_THAT(Hone("check").out, HasSubstr("the choice for 8x8x8")) << damage;
    ASSERT_THAT(Hone("restore copy.db"), Exits(0));
    EXPECT_THAT(Hone("check"), Exits(0));
  }
}

class Formats : public EndToEnd, public testing::WithParamInterface<int> {};

// The fixtures never change. Their choices are of the fake GPU, so that any host can serve them.
// The second is the first, after it has served in a fleet, and the third is the second, migrated.
TEST_P(Formats, OpenWholeAndRestore) {
  for (const char* copy : {"opened.db", "restored.db"}) {
    std::filesystem::copy_file(
        absl::StrCat(HONE_SOURCE_DIR "/tests/fixtures/format-", GetParam(), ".db"), folder_ / copy);
  }
  const auto expect_whole = [this] {
    EXPECT_THAT(Hone("check"), Exits(0));
    // Before the look-up, which has a stale choice tuned again.
    EXPECT_EQ(All<v1::Trial>("trials 16x4096x4096").size(), 2);
    const auto plain = One<v1::Choice>("lookup 16x4096x4096");
    EXPECT_EQ(plain.match(), v1::MATCH_EXACT);
    EXPECT_EQ(plain.config().family(), "sm90");
    EXPECT_GT(plain.time_us(), 0);
    EXPECT_EQ(
        One<v1::Choice>("lookup 512x768x256 --dtype f16 --layout rrr --epilogue bias_gelu").match(),
        v1::MATCH_EXACT);
  };
  StartFakeGpuDaemon("--db opened.db");
  expect_whole();
  EXPECT_TRUE(Eventually([this] { return Hone("lookup 64x64x64 --dtype f32").status == 0; }))
      << "its unfinished job did not resume";
  StartFakeGpuDaemon();
  ASSERT_THAT(Hone("restore restored.db"), Exits(0));
  expect_whole();
}

TEST_P(Formats, NoKeyDependsOnAProblemsText) {
  const std::filesystem::path file = folder_ / "renamed.db";
  std::filesystem::copy_file(
      absl::StrCat(HONE_SOURCE_DIR "/tests/fixtures/format-", GetParam(), ".db"), file);
  Outsider(file).Run("UPDATE problems SET text = 'spelt otherwise ' || id");
  StartFakeGpuDaemon("--db renamed.db");
  EXPECT_EQ(All<v1::Trial>("trials 16x4096x4096").size(), 2);
  ASSERT_THAT(Hone("revoke 16x4096x4096"), Exits(0));
  daemon_.reset();
  Outsider store(file);
  EXPECT_EQ(store.Run("SELECT count(*) FROM problems WHERE text = '16x4096x4096'"), "0");
  EXPECT_EQ(store.Run("SELECT count(*) FROM ledger JOIN problems p ON p.message = problem"),
            GetParam() == 1 ? "0" : "3");
}

INSTANTIATE_TEST_SUITE_P(Each, Formats, testing::Values(1, 2, 3, 4));

using Kinds = EndToEnd;

// These fixtures have plans of versions 2 and 3, and the kinds of problem that 0.2 added.
TEST_F(Kinds, AreServedFromTheirFirstStoreAndBundle) {
  for (const char* name :
       {"format-4-kinds.db", "format-1-kinds.bundle", "t1/scale.json", "t1/scale.cu"}) {
    const auto file = std::filesystem::path(HONE_SOURCE_DIR "/tests/fixtures") / name;
    std::filesystem::copy_file(file, folder_ / file.filename());
  }
  StartFakeGpuDaemon("--db format-4-kinds.db");
  EXPECT_THAT(Hone("check"), Exits(0));
  const std::string u4 = "--dtype bf16,u4 --scaling group:128 --scale-dtype bf16 --zero-points on";
  for (const std::string& subject : std::vector<std::string>{
           "64x64x64 --groups 4 --gather 32", "--kernel scale.json --size n=64",
           "8x128x64 --groups 4 --topk 2 --epilogue swiglu", "1..8x128x128 --interleaved on " + u4,
           "8x128x128 --dtype bf16,e4m3 --scaling block --quantise on",
           "8x192x64 --parts 128,64"}) {
    const auto stored = One<v1::Choice>("lookup " + subject);
    const auto bundled = One<v1::Choice>("lookup --bundle format-1-kinds.bundle " + subject);
    EXPECT_EQ(stored.match(), v1::MATCH_EXACT) << subject;
    EXPECT_EQ(bundled.match(), v1::MATCH_EXACT) << subject;
    EXPECT_EQ(bundled.plan_hash(), stored.plan_hash()) << subject;
  }
}

}  // namespace
}  // namespace hone::test
