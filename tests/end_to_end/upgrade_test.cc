// What an earlier version stored: its classes of devices, and its binaries that had a fault.
#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "kernels/runtime/choice/bundle.h"
#include "kernels/runtime/choice/kernel_faults.h"
#include "kernels/runtime/choice/packed_choice.h"
#include "support/sha256.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/outsider.h"

namespace hone::test {
namespace {

using absl::StrCat;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr const char* kGather = " 8x8x8 --dtype f32 --groups 2 --gather 4";

// Its store has one pinned choice, as if a version with the fault in gathering had compiled it.
class Withdrawal : public EndToEnd {
 protected:
  void SetUp() override {
    StartDaemon();
    ASSERT_THAT(Hone(StrCat("tune --trials 2", kGather)), Exits(0));
    ASSERT_THAT(Hone(StrCat("pin", kGather)), Exits(0));
    ASSERT_THAT(Hone("export new.hone"), Exits(0));
    daemon_.reset();
    Bundle bundle = ReadBundle(folder_ / "new.hone").value();
    old_ = bundle.choices.at(0);
    const std::string binary = bundle.binaries.at(old_.binary_hash()) + "old";
    old_.set_binary_hash(Sha256Hex(binary));
    old_.clear_kernel_revision();
    bundle.choices = {old_};
    bundle.binaries = {{old_.binary_hash(), binary}};
    Write("old.hone", Serialize(bundle));
    Outsider(database_).Run(StrCat("INSERT INTO binaries VALUES ('", old_.binary_hash(), "', 1, x'",
                                   absl::BytesToHexString(binary),
                                   "'); UPDATE choices SET message = x'",
                                   absl::BytesToHexString(PackChoice(old_)), "'")
                                .c_str());
  }

  void ExpectRenewed() const {
    const auto served = One<v1::Choice>(StrCat("lookup", kGather));
    EXPECT_EQ(served.match(), v1::MATCH_EXACT);
    EXPECT_NE(served.binary_hash(), old_.binary_hash());
    EXPECT_EQ(served.kernel_revision(), KernelRevision());
    EXPECT_EQ(served.config().text(), old_.config().text());
    EXPECT_EQ(served.time_us(), old_.time_us());
    EXPECT_TRUE(served.pinned());
    EXPECT_THAT(Hone(StrCat("run", kGather)), Exits(0));
  }

  v1::Choice old_;
};

TEST_F(Withdrawal, TheChoiceStaysAndGetsANewBinaryOnce) {
  StartDaemon();
  ExpectRenewed();
  StartDaemon();
  ExpectRenewed();
  EXPECT_THAT(All<v1::Job>("jobs"), IsEmpty());
}

TEST_F(Withdrawal, ABinaryThatCannotBeRenewedIsListedButNeverServed) {
  Outsider(database_).Run("DELETE FROM builds");
  StartDaemon("--compile-timeout 1ms");
  EXPECT_THAT(Hone(StrCat("lookup", kGather)), Exits(3, "withdrawn"));
  EXPECT_THAT(Hone("run 7x8x8 --dtype f32 --groups 2 --gather 4"), Exits(3));
  EXPECT_THAT(Hone("list").out, testing::AllOf(HasSubstr("withdrawn"), HasSubstr("pinned")));
  StartDaemon();
  ExpectRenewed();
}

TEST_F(Withdrawal, ImportAndExportRenewABundle) {
  EXPECT_THAT(Hone(StrCat("lookup --bundle old.hone", kGather)).out, HasSubstr("withdrawn"));
  StartDaemon("--db other.db");
  EXPECT_EQ(One<v1::ImportResponse>("import old.hone").imported(), 1);
  ExpectRenewed();
  EXPECT_EQ(One<v1::ImportResponse>("import old.hone").unchanged(), 1);
  ASSERT_THAT(Hone("export old.hone"), Exits(0));
  EXPECT_EQ(One<v1::Choice>(StrCat("lookup --bundle old.hone", kGather)).withdrawn(), "");
}

TEST_F(Withdrawal, ARestoreRenewsToo) {
  StartDaemon("--db other.db");
  ASSERT_THAT(Hone("restore hone/hone.db"), Exits(0));
  ExpectRenewed();
}

using Classes = EndToEnd;

TEST_F(Classes, ThoseOfOneCardAreMerged) {
  Write("memory_gib", "40");
  StartFakeGpuDaemon();
  for (const char* line : {"tune --trials 2 8x64x64", "tune --trials 2 16x64x64", "pin 16x64x64"})
    ASSERT_THAT(Hone(line), Exits(0));
  const size_t trials = All<v1::Trial>("trials 8x64x64").size();
  daemon_.reset();
  // As version 2 had them, after a driver that reserves more took over.
  Outsider(database_).Run(R"sql(
    UPDATE problems SET device_class = 'sm_90a/132/39';
    INSERT INTO problems SELECT 100, 'sm_90a/132/40', text, message FROM problems WHERE id = 1;
    UPDATE trials SET problem_id = 100 WHERE id = 1;
    ALTER TABLE builds DROP COLUMN symbols;
    PRAGMA user_version = 2)sql");
  for (const char* reported : {"39", "40"}) {
    Write("memory_gib", reported);
    StartFakeGpuDaemon();
    EXPECT_THAT(All<v1::Choice>("list"), SizeIs(2));
    EXPECT_TRUE(One<v1::Choice>("lookup 16x64x64 --device sm_90a/132/39").pinned());
    EXPECT_THAT(All<v1::Trial>("trials 8x64x64"), SizeIs(trials));
    EXPECT_THAT(Hone("check"), Exits(0));
  }
}

TEST_F(Classes, APinOrARevocationInEitherOutlastsTheMerge) {
  const auto run_on = [this](const char* gib, std::initializer_list<std::string> lines) {
    Write("memory_gib", gib);
    StartFakeGpuDaemon();
    for (const std::string& line : lines) ASSERT_THAT(Hone(line), Exits(0));
  };
  const std::string simt = "tune --space simt:tile=16x8x128 ";
  run_on("40", {simt + "8x64x64", "pin 8x64x64", simt + "8x128x64", "revoke 8x128x64"});
  run_on("48", {"tune --families sm90 --trials 2 8x64x64", simt + "8x128x64"});
  daemon_.reset();
  Outsider(database_).Run(
      "UPDATE problems SET device_class = replace(device_class, '/48', '/39');"
      "ALTER TABLE builds DROP COLUMN symbols; PRAGMA user_version = 2");
  run_on("39", {});
  const auto choices = All<v1::Choice>("list");
  ASSERT_THAT(choices, SizeIs(1));
  EXPECT_TRUE(choices[0].pinned());
  EXPECT_EQ(choices[0].config().family(), "simt");
}

// The stores and bundles that version 0.1 wrote.
class Samples : public EndToEnd {
 protected:
  void SetUp() override {
    const char* samples = std::getenv("HONE_SAMPLES");
    if (samples == nullptr) GTEST_SKIP() << "HONE_SAMPLES names no folder of samples.";
    Shell(StrCat("cp ", samples, "/released/* . && chmod u+w *.db"));
  }
};

TEST_F(Samples, AReleasedStoreKeepsItsPinsAndRevocations) {
  const auto expect_whole = [this] {
    EXPECT_THAT(Hone("check"), Exits(0));
    const auto choices = All<v1::Choice>("list");
    EXPECT_THAT(choices, SizeIs(9));
    EXPECT_EQ(std::ranges::count_if(choices, &v1::Choice::pinned), 1);
  };
  StartDaemon("--db restored.db");
  ASSERT_THAT(Hone("restore cpu.db"), Exits(0));
  expect_whole();
  StartDaemon("--db cpu.db");
  expect_whole();
  for (const char* file : {"cpu.db", "restored.db"}) {
    Outsider store(folder_ / file);
    EXPECT_EQ(store.Run("SELECT count(DISTINCT problem_id) FROM choices"), "10") << file;
    EXPECT_EQ(store.Run("SELECT count(*) FROM trials WHERE outcome = 'OUTCOME_REVOKED'"), "1");
  }
  EXPECT_THAT(ReadBundle(folder_ / "cpu.hone").value().choices, SizeIs(9));
}

TEST_F(Samples, AReleasedStoreIsServedOnItsCard) {
  Write("memory_gib", "141");
  StartFakeGpuDaemon("--db h200.db");
  const auto choices = All<v1::Choice>("list --device 0");
  EXPECT_THAT(choices, SizeIs(7));
  for (const v1::Choice& choice : choices) EXPECT_EQ(choice.withdrawn(), "");
  EXPECT_THAT(All<v1::Trial>("trials 333x777x1001"), testing::Not(IsEmpty()));
  EXPECT_EQ(One<v1::Choice>("lookup 333x777x1001").match(), v1::MATCH_EXACT);
  StartFakeGpuDaemon();
  EXPECT_EQ(One<v1::ImportResponse>("import h200.hone").imported(), 7);
}

}  // namespace
}  // namespace hone::test
