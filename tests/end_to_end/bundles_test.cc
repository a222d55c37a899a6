// export, import, pin and revoke.
#include "absl/strings/str_cat.h"
#include "kernels/runtime/choice/bundle.h"
#include "support/sha256.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class Bundles : public EndToEnd {
 protected:
  const std::string problem_ = " 16x32x32 --dtype f32";

  void SetUp() override { StartPlantedDaemon(); }

  v1::Choice Tune(const std::string& space) const {
    return One<v1::Choice>("tune --space " + space + problem_);
  }
  v1::Choice Served() const { return One<v1::Choice>("lookup" + problem_); }

  void ExportAndStartAfresh() {
    ASSERT_THAT(Hone("export two.hone"), Exits(0));
    StartPlantedDaemon("--db other.db");
  }

  // A binary for a planted family's plan, whose kernel has this body.
  std::string Compile(const std::string& body) {
    Write("wrong.cc", R"(
        struct Tensor { float* data; long long leading, batch_stride; };
        extern "C" void planted(const Tensor* t, long row, void*) {)" +
                          body + "}");
    EXPECT_THAT(
        Process({{"c++", "-shared", "-fPIC", "wrong.cc", "-o", "wrong.so"}, {}, folder_}).Wait(),
        Exits(0));
    return Read("wrong.so");
  }
};

TEST_F(Bundles, AnotherDaemonVerifiesAndServesTheSameKernels) {
  const v1::Choice tuned = Tune("narrow:flaw=few_rows");
  ASSERT_THAT(Hone("tune 1..8x8x8 --epilogue bias --families cpu --trials 2"), Exits(0));
  ExportAndStartAfresh();
  EXPECT_THAT(Hone("import two.hone").out, HasSubstr("Verified and imported 2 choices"));
  StartPlantedDaemon("--db other.db");
  EXPECT_EQ(Served().binary_hash(), tuned.binary_hash());
  EXPECT_EQ(One<v1::Choice>("lookup 5x8x8 --epilogue bias").match(), v1::MATCH_RANGE);
  ExpectRunIsRight(problem_.substr(1));
  EXPECT_EQ(One<v1::ImportResponse>("import two.hone").unchanged(), 2);
}

TEST_F(Bundles, OneWrongKernelKeepsAllOut) {
  ASSERT_THAT(Hone("tune 8x8x8 --families cpu --trials 2"), Exits(0));
  Tune("narrow:flaw=few_rows");
  const std::string sound_hash = Served().binary_hash();
  ExportAndStartAfresh();

  // The kernel now writes zeros, and every checksum fits.
  Bundle bundle = ReadBundle(folder_ / "two.hone").value();
  const std::string wrong =
      Compile("for (int column = 0; column < 32; ++column) t[2].data[row * 32 + column] = 0;");
  bundle.binaries.erase(sound_hash);
  bundle.binaries[Sha256Hex(wrong)] = wrong;
  for (v1::Choice& choice : bundle.choices) {
    if (choice.binary_hash() == sound_hash) choice.set_binary_hash(Sha256Hex(wrong));
  }
  Write("wrong.hone", Serialize(bundle));
  EXPECT_THAT(Hone("import wrong.hone"), Exits(1, "nothing was imported"));
  EXPECT_THAT(All<v1::Choice>("list"), IsEmpty());
}

TEST_F(Bundles, ARangesAlternativeIsVerifiedAtBothEnds) {
  ASSERT_THAT(Hone("tune 9..16x32x32 --dtype f32 --space narrow:flaw=few_rows"), Exits(0));
  ExportAndStartAfresh();

  // It writes 16 rows whatever M is.
  const std::string wrong = Compile(R"(
      for (int i = 0; row == 0 && i < 16 * 32; ++i) {
        double sum = 0;
        for (int k = 0; k < 32; ++k) sum += t[0].data[i / 32 * 32 + k] * t[1].data[i % 32 * 32 + k];
        t[2].data[i] = sum;
      })");
  Bundle bundle = ReadBundle(folder_ / "two.hone").value();
  bundle.binaries[Sha256Hex(wrong)] = wrong;
  v1::Choice& choice = bundle.choices.at(0);
  *choice.mutable_alternative()->mutable_config() = choice.config();
  choice.mutable_alternative()->set_plan_hash(choice.plan_hash());
  choice.mutable_alternative()->set_binary_hash(Sha256Hex(wrong));
  Write("range.hone", Serialize(bundle));
  EXPECT_THAT(Hone("import range.hone"), Exits(1, "nothing was imported"));

  choice.mutable_problem()->clear_min_m();
  Write("greatest.hone", Serialize(bundle));
  EXPECT_EQ(One<v1::ImportResponse>("import greatest.hone").imported(), 1);
}

TEST_F(Bundles, ADamagedFileIsRefusedByName) {
  Tune("narrow:flaw=few_rows");
  ExportAndStartAfresh();
  const std::string whole = Read("two.hone");
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  std::string newer = whole;
  newer[whole.find('\n') - 1] = '2';
  for (const std::string& bytes :
       {flipped, newer, whole.substr(0, whole.size() / 2), std::string(), std::string("m,n,k\n")}) {
    Write("bad.hone", bytes);
    EXPECT_THAT(Hone("import bad.hone"), Exits(2, "bad.hone"));
    EXPECT_THAT(Hone("lookup --bundle bad.hone" + problem_), Exits(2, "bad.hone"));
  }
  EXPECT_THAT(All<v1::Choice>("list"), IsEmpty());
}

TEST_F(Bundles, ExportIsRepeatableAndDestroysNoOtherFile) {
  EXPECT_THAT(Hone("export none.hone"), Exits(3, "no choices to export"));
  Tune("narrow:flaw=few_rows");
  ASSERT_THAT(Hone("export one.hone"), Exits(0));
  const std::string first = Read("one.hone");
  ASSERT_THAT(Hone("export one.hone"), Exits(0));
  EXPECT_TRUE(Read("one.hone") == first);
  Write("notes.txt", "mine");
  EXPECT_THAT(Hone("export notes.txt"), Exits(2, "is no sound bundle"));
  ASSERT_THAT(Hone("backup copy.db"), Exits(0));
  Write("empty.db", "");
  EXPECT_THAT(Hone("--local --db empty.db report -o empty.db"), Exits(2, "would replace empty.db"));
  for (const char* verb : {"report", "compile 8x8x8 --arch cpu"}) {
    for (const char* file : {"one.hone", "copy.db"})
      EXPECT_THAT(Hone(absl::StrCat(verb, " -o ", file)), Exits(2, "would replace"));
  }
  EXPECT_EQ(Read("notes.txt"), "mine");
}

TEST_F(Bundles, TheFirstFormatOpens) {
  const Bundle bundle = ReadBundle(HONE_SOURCE_DIR "/tests/fixtures/format-1.bundle").value();
  ASSERT_THAT(bundle.choices, SizeIs(2));
  EXPECT_EQ(bundle.choices[0].problem().min_m(), 1);
  EXPECT_THAT(bundle.choices[1].problem().epilogue(), HasSubstr("bias"));
  for (const v1::Choice& choice : bundle.choices) {
    EXPECT_EQ(Sha256Hex(bundle.binaries.at(choice.binary_hash())), choice.binary_hash());
    EXPECT_EQ(Sha256Hex(bundle.plans.at(choice.plan_hash())), choice.plan_hash());
  }
}

TEST_F(Bundles, APinHoldsAgainstTuningImportsAndRestarts) {
  EXPECT_THAT(Hone("pin" + problem_), Exits(3));
  Tune("planted:flaw=none");
  ExportAndStartAfresh();
  const std::string held = Tune("narrow:flaw=few_rows").binary_hash();
  EXPECT_TRUE(One<v1::Choice>("pin" + problem_).pinned());
  StartPlantedDaemon("--db other.db");
  Hone("tune --force --families cpu --trials 2" + problem_);
  EXPECT_EQ(One<v1::ImportResponse>("import two.hone").pinned(), 1);
  EXPECT_EQ(Served().binary_hash(), held);

  EXPECT_FALSE(One<v1::Choice>("pin --release" + problem_).pinned());
  EXPECT_EQ(One<v1::ImportResponse>("import two.hone").imported(), 1);
  EXPECT_EQ(Served().config().family(), "planted");
}

TEST_F(Bundles, RevokingBringsBackTheChoiceBefore) {
  const v1::Choice first = Tune("planted:flaw=none");
  ASSERT_EQ(Tune("narrow:flaw=few_rows").config().family(), "narrow");
  EXPECT_EQ(One<v1::Choice>("revoke" + problem_).binary_hash(), first.binary_hash());
  StartPlantedDaemon();
  EXPECT_EQ(Served().binary_hash(), first.binary_hash());
  EXPECT_EQ(One<v1::Choice>("revoke" + problem_).match(), v1::MATCH_NONE);
  StartPlantedDaemon();
  EXPECT_EQ(Served().match(), v1::MATCH_NONE);
  EXPECT_THAT(Hone("revoke" + problem_), Exits(3));

  // A later search does not bring a revoked kernel back.
  EXPECT_EQ(One<v1::Choice>("tune --families narrow,cpu" + problem_).config().family(), "cpu");
}

TEST_F(Bundles, APinnedRangeHoldsForEveryMInIt) {
  const std::string flags = " --dtype f32 --families cpu --trials 2";
  ASSERT_THAT(Hone("tune 4x32x32" + flags), Exits(0));
  ASSERT_THAT(Hone("tune 1..8x32x32" + flags), Exits(0));
  const Finished pinned = Hone("pin 1..32x32x32 --dtype f32");
  EXPECT_THAT(pinned, Exits(3));
  EXPECT_THAT(pinned.err, HasSubstr("9..16x32x32"));
  EXPECT_THAT(pinned.err, HasSubstr("..32x32x32"));

  EXPECT_EQ(One<v1::Choice>("tune 5x32x32" + flags).match(), v1::MATCH_RANGE);
  EXPECT_THAT(Hone("tune 5x32x32 --force" + flags).err, HasSubstr("range's choice is pinned"));
  EXPECT_EQ(One<v1::Choice>("lookup 4x32x32 --dtype f32").match(), v1::MATCH_RANGE);
  ASSERT_THAT(Hone("pin --release 1..8x32x32 --dtype f32"), Exits(0));
  EXPECT_EQ(One<v1::Choice>("lookup 4x32x32 --dtype f32").match(), v1::MATCH_EXACT);
}

TEST_F(Bundles, ARevokedKernelComesBackFromNoBundleOrNeighbour) {
  const std::string flags = " --dtype f32 --space planted:flaw=none";
  ASSERT_THAT(Hone("tune 1..16x32x32" + flags), Exits(0));
  ASSERT_THAT(Hone("tune 20x32x32" + flags), Exits(0));
  ASSERT_THAT(Hone("export all.hone"), Exits(0));
  ASSERT_THAT(Hone("revoke 1..16x32x32 --dtype f32"), Exits(0));
  EXPECT_EQ(One<v1::ImportResponse>("import all.hone").revoked(), 2);
  StartPlantedDaemon();
  EXPECT_EQ(One<v1::Choice>("lookup 12x32x32 --dtype f32").match(), v1::MATCH_NONE);
  EXPECT_EQ(One<v1::Choice>("lookup 24x32x32 --dtype f32").match(), v1::MATCH_NEAREST);
}

}  // namespace
}  // namespace hone::test
