#include "kernels/problem/fields.h"

#include <map>

#include "absl/strings/escaping.h"
#include "client/lib/problem_fields.h"
#include "kernels/families/registry.h"
#include "kernels/runtime/choice/keys.h"
#include "tests/problems.h"

namespace hone {
namespace {

#define HONE_ROLE_OF(name, role, ...) {#name, FieldRole::role},
const std::map<std::string, FieldRole> kRoles = {HONE_PROBLEM_FIELDS(HONE_ROLE_OF, HONE_ROLE_OF)};

constexpr const char* kPlain =
    "m: 16 n: 64 k: 128 lda: 256 ldb: 256 ldd: 256 b_dtype: 's8' out_dtype: 'f32' scaling: 'row' ";

// The other word of a switch, or else a value from here.
std::string ChangeOf(const std::string& field) {
#define HONE_OTHER_WORD(name, role, usual, other, ...) {#name, "'" other "'"},
  const std::map<std::string, std::string> changes = {
      {"min_m", "9"},
      {"m", "8"},
      {"n", "32"},
      {"k", "64"},
      {"batch", "2"},
      {"groups", "3"},
      {"gather", "5"},
      {"topk", "3"},
      {"all_groups", "8"},
      {"lda", "128"},
      {"ldb", "128"},
      {"ldd", "128"},
      {"align", "16"},
      {"a_dtype", "'f16'"},
      {"b_dtype", "'s4'"},
      {"out_dtype", "'f16'"},
      {"scaling", "'tensor'"},
      {"scale_dtype", "'bf16'"},
      {"layout", "'rrr'"},
      {"parts", "'48,16'"},
      {"epilogue", "'relu'"},
      {"numerics", "'fast'"},
      {"objective", "'energy'"},
      HONE_PROBLEM_FIELDS(HONE_SKIP_FIELD, HONE_OTHER_WORD)};
  return field + ": " + changes.at(field);
}

Problem ProblemOf(const std::string& fields, const std::string& change = "") {
  v1::Problem message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(fields, &message));
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(change, &message));
  return ProblemFromProto(message).value();
}

TEST(ProblemFields, AKernelIsNoProductAndHasOnlyItsGoals) {
  v1::Problem message;
  message.mutable_kernel()->set_name("f@0");
  const SubjectKey plain = KeyFromProto(message).value();
  EXPECT_FALSE(ProblemFromProto(message).ok());
  message.mutable_kernel()->set_upload(std::string(64, 'a'));
  EXPECT_EQ(ExactKey(KeyFromProto(message).value()), ExactKey(plain));
  message.set_cache("warm");
  message.set_objective("energy");
  EXPECT_EQ(ToString(KeyFromProto(message).value()), "f@0 --cache warm --objective energy:10");
  message.mutable_kernel()->set_upload("../hone.db");
  EXPECT_FALSE(KeyFromProto(message).ok());
  message.mutable_kernel()->clear_upload();
  message.set_m(1);
  EXPECT_FALSE(KeyFromProto(message).ok());
}

TEST(ProblemFields, EachChangesExactlyTheKeysOfItsRole) {
  const google::protobuf::Descriptor& fields = *v1::Problem::descriptor();
  ASSERT_EQ(kRoles.size() + 1, fields.field_count());
  for (int i = 0; i < fields.field_count(); ++i) {
    const std::string& name = fields.field(i)->name();
    if (name == "kernel") continue;
    SCOPED_TRACE(name);
    const bool is_of_moe = name == "topk" || name == "all_groups" || name == "down_bias";
    const std::string start =
        name == "parts"      ? "m: 16 n: 64 k: 128"
        : is_of_moe          ? "m: 16 n: 64 k: 128 groups: 4 topk: 2"
        : name == "quantise" ? "m: 16 n: 64 k: 128 b_dtype: 'e4m3' scaling: 'row'"
                             : kPlain + std::string(name == "batch" ? "" : "groups: 2 gather: 4");
    const Problem before = ProblemOf(start);
    const Problem after = ProblemOf(start, ChangeOf(name));
    const bool is_size = kRoles.at(name) == FieldRole::kSize;
    EXPECT_NE(ToString(before), ToString(after));
    EXPECT_NE(ExactKey(before), ExactKey(after));
    EXPECT_EQ(ProblemFromProto(ToProto(after)).value(), after);
    EXPECT_EQ(SizesOf(ToProto(before)) != SizesOf(ToProto(after)), is_size);
    EXPECT_EQ(GroupKey("", ToProto(before)) != GroupKey("", ToProto(after)), !is_size);
    if (kRoles.at(name) != FieldRole::kGoal) continue;
    const Target target = TypicalTarget("sm_90a").value();
    const Config config = BestEstimate(before, target).value();
    const Family& family = **FindFamily(config.family);
    EXPECT_EQ(family.Source(before, target, config), family.Source(after, target, config));
  }
}

TEST(ProblemFields, AClientHasAllButTheRangeAndTheAlignment) {
  std::map<std::string, FieldRole> missing = kRoles;
  client::ForEachField([&missing](const char* name, auto /*member*/) { missing.erase(name); });
  EXPECT_THAT(missing, testing::ElementsAre(testing::Key("align"), testing::Key("min_m")));
}

// Stores and fleets hold these keys, so another value needs a migration.
TEST(ProblemFields, TheExactKeyNeverChanges) {
  EXPECT_EQ(absl::CEscape(ExactKey(TestProblem("1x2x3"))),
            absl::CEscape("\x08\x01\x10\x02\x18\x03\x20\x01"
                          "\x2a\004bf16\x32\004bf16\x3a\004bf16\x42\003rcr"
                          "\x48\x03\x50\x03\x58\x02\x60\x80\x02"
                          "\x72\014reproducible\x7a\004cold\x82\x01\003off\x8a\x01\004none"));
  const Problem unusual = ProblemOf(kPlain, R"(min_m: 9 zero_points: 'on' interleaved: 'on'
      groups: 2 spread: 'skewed' gather: 4 scatter: 'on' align: 16 epilogue: 'relu'
      numerics: 'fast' cache: 'warm' constant: 'b')");
  EXPECT_EQ(absl::CEscape(ExactKey(unusual)),
            absl::CEscape("\x08\x10\x10\x40\x18\x80\x01\x20\x01"
                          "\x2a\004bf16\x32\002s8\x3a\003f32\x42\003rcr"
                          "\x48\x80\x02\x50\x80\x02\x58\x80\x02\x60\x10"
                          "\x6a\015D = relu(acc)\x72\004fast\x7a\004warm\x82\x01\002on\x8a\x01\001b"
                          "\x90\x01\x09\x9a\x01\003row\xa0\x01\x02\xaa\x01\006skewed\xb0\x01\x04"
                          "\xba\x01\002on\xc2\x01\002on\xca\x01\002on"));
}

// Users paste these texts into command lines.
TEST(ProblemFields, TheTextIsThatOfEarlierVersions) {
  EXPECT_EQ(
      ToString(ProblemOf(kPlain, R"(min_m: 9 zero_points: 'on' interleaved: 'on' groups: 2
        spread: 'skewed' gather: 4 scatter: 'on' align: 16 epilogue: 'relu' numerics: 'fast'
        cache: 'warm' overlap: 'off' constant: 'b')")),
      "9..16x64x128 --dtype bf16,s8 --out-dtype f32 --scaling row --zero-points on "
      "--interleaved on --groups 2 --spread skewed --gather 4 --scatter on --lda 256 "
      "--ldb 256 --ldd 256 --align 16 --epilogue 'D = relu(acc)' --numerics fast --cache warm "
      "--overlap off --constant b");
  EXPECT_EQ(
      ToString(TestProblem(
          "1x2x3", "a_dtype: 'f16' layout: 'ccc' batch: 2 overlap: 'on' objective: 'energy'")),
      "1x2x3 --dtype f16 --layout ccc --batch 2 --overlap on --objective energy:10");
}

}  // namespace
}  // namespace hone
