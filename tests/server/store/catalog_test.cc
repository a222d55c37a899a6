// The catalog and its index, on a real database and with no daemon.
#include "server/store/catalog.h"

#include <unistd.h>

#include "kernels/runtime/choice/packed_choice.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/sha256.h"
#include "tests/problems.h"

namespace hone {
namespace {

class CatalogOfChoices : public testing::Test {
 protected:
  CatalogOfChoices() {
    device_.mutable_device_class()->set_arch("x86-64");
    admin_.set_role(v1::ROLE_ADMIN);
    Reload();
  }
  ~CatalogOfChoices() override { std::filesystem::remove_all(folder_); }

  void Reload() { catalog_ = Catalog::Load(*database_, metrics_).value(); }

  // Returns the config that the problem then has.
  std::string Add(const char* shape, const std::string& config, const std::string& fields = "") {
    const Problem problem = TestProblem(shape, fields);
    const std::string plan = plan::Serialize(plan::Start(problem));
    v1::Choice choice;
    choice.mutable_config()->set_text(config);
    choice.set_plan_hash(Sha256Hex(plan));
    return catalog_->Add(device_, problem, choice, {.plans = {plan}}).value().config().text();
  }

  // Such as "MATCH_EXACT a".
  std::string Served(const char* shape, const std::string& fields = "") const {
    const v1::Choice choice = catalog_->Lookup(device_, TestProblem(shape, fields), kPlanVersion);
    return v1::Match_Name(choice.match()) + " " + choice.config().text();
  }

  const std::filesystem::path folder_ = absl::StrCat(testing::TempDir(), "hone-catalog-", getpid());
  const std::unique_ptr<Database> database_ = Database::Open(folder_ / "hone.db").value();
  Metrics metrics_;
  v1::Device device_;
  v1::Caller admin_;
  std::unique_ptr<Catalog> catalog_;
};

TEST_F(CatalogOfChoices, FindsTheLatestChoiceOfTheSameProductWithAnotherEpilogue) {
  const auto found = [this](const std::string& fields) {
    const auto choice =
        catalog_->index().WithOtherEpilogue(device_.device_class(), TestProblem("8x16x8", fields));
    return choice ? choice->config().text() : "none";
  };
  Add("8x16x8", "plain");
  EXPECT_EQ(found(""), "none");
  EXPECT_EQ(found("epilogue: 'swiglu'"), "plain");
  Add("8x16x8", "relu", "epilogue: 'D = relu(acc)' out_dtype: 'f32'");
  Add("9x16x8", "other size", "epilogue: 'D = -acc'");
  Add("8x16x8", "other layout", "epilogue: 'D = -acc' layout: 'rrr'");
  EXPECT_EQ(found("epilogue: 'swiglu'"), "relu");
  EXPECT_EQ(found("a_dtype: 'f16' b_dtype: 'f16'"), "none");
}

TEST_F(CatalogOfChoices, TheOwnComesFirstThenTheNarrowestRangeThenTheNearest) {
  Add("1..64x8x8", "wide");
  Add("9..16x8x8", "narrow");
  Add("12x8x8", "own");
  Add("1000x8x8", "far");
  for (int start = 0; start < 2; ++start, Reload()) {
    EXPECT_EQ(Served("12x8x8"), "MATCH_EXACT own");
    EXPECT_EQ(Served("9x8x8"), "MATCH_RANGE narrow");
    EXPECT_EQ(Served("17x8x8"), "MATCH_RANGE wide");
    EXPECT_EQ(Served("900x8x8"), "MATCH_NEAREST far");
    EXPECT_EQ(Served("12x8x8", "cache: 'warm'"), "MATCH_NONE ");
  }
}

TEST_F(CatalogOfChoices, APinnedRangeHoldsEveryMInIt) {
  Add("12x8x8", "own");
  Add("9..16x8x8", "range");
  ASSERT_EQ(ErrorOf(catalog_->Pin(device_, TestProblem("9..16x8x8"), true, admin_)), "OK");
  EXPECT_EQ(Served("12x8x8"), "MATCH_RANGE range");
  EXPECT_EQ(Add("13x8x8", "later"), "range");
}

TEST_F(CatalogOfChoices, ARevokedConfigComesBackNeitherFromHistoryNorFromANeighbour) {
  for (const char* config : {"bad", "good", "bad"}) Add("12x8x8", config);
  Add("13x8x8", "bad");
  ASSERT_EQ(ErrorOf(catalog_->Revoke(device_, TestProblem("12x8x8"), admin_)), "OK");
  EXPECT_EQ(Served("12x8x8"), "MATCH_EXACT good");
  ASSERT_EQ(ErrorOf(catalog_->Revoke(device_, TestProblem("12x8x8"), admin_)), "OK");
  EXPECT_EQ(Served("12x8x8"), "MATCH_NONE ");
}

TEST_F(CatalogOfChoices, ARevocationHoldsWhenTheFamilyGainsAKnob) {
  const Problem problem = TestProblem("12x8x8");
  Add("12x8x8", "own:tile=8,new=1,stages=2");
  Add("12x8x8", "own:tile=8,stages=2");
  Add("13x8x8", "own:tile=8,new=0,stages=2");
  ASSERT_EQ(ErrorOf(catalog_->Revoke(device_, problem, admin_)), "OK");
  EXPECT_EQ(Served("12x8x8"), "MATCH_NONE ");
  const auto is_revoked = [&](const char* text) {
    v1::Config config;
    config.set_text(text);
    return catalog_->IsRevoked(device_, problem, config).value();
  };
  EXPECT_TRUE(is_revoked("own:tile=8,new=1,stages=2"));
  EXPECT_FALSE(is_revoked("own:tile=8,new=1,stages=3"));
  EXPECT_FALSE(is_revoked("other:tile=8,stages=2"));
}

TEST_F(CatalogOfChoices, AProblemWithAFieldOfANewerHoneIsTakenForNoOther) {
  Add("12x8x8", "own");
  v1::Choice newer = catalog_->Lookup(device_, TestProblem("12x8x8"), kPlanVersion);
  newer.mutable_config()->set_text("newer");
  v1::Problem::GetReflection()->MutableUnknownFields(newer.mutable_problem())->AddVarint(999, 1);
  EXPECT_THAT(ErrorOf(ProblemFromProto(newer.problem())), testing::HasSubstr("a newer hone"));
  const NewChoice row = {{KeyOf(device_.device_class()), newer.problem().SerializeAsString()},
                         PackChoice(newer)};
  ASSERT_EQ(ErrorOf(database_->AddChoices({&row, 1}, {})), "OK");
  Reload();
  EXPECT_EQ(Served("12x8x8"), "MATCH_EXACT own");
}

TEST_F(CatalogOfChoices, ANewDriverMakesOneStaleAndUnsettled) {
  Add("12x8x8", "own");
  EXPECT_TRUE(catalog_->Settled(device_, TestProblem("12x8x8"), {}, admin_).value());
  device_.mutable_environment()->set_driver("new");
  EXPECT_TRUE(catalog_->Lookup(device_, TestProblem("12x8x8"), kPlanVersion).stale());
  EXPECT_FALSE(catalog_->Settled(device_, TestProblem("12x8x8"), {}, admin_).value());
}

}  // namespace
}  // namespace hone
