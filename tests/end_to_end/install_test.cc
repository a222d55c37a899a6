// `cmake --install` gives programs that stand alone.
#include <set>

#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

class Install : public EndToEnd {
 protected:
  void SetUp() override {
    ASSERT_THAT(Shell({HONE_CMAKE, "--install", HONE_BUILD_DIR, "--prefix", folder_ / "prefix"}),
                Exits(0));
  }

  Finished Shell(std::vector<std::string> words) const {
    return Process({std::move(words), environment_, folder_}).Wait();
  }
};

TEST_F(Install, HoldsThreeProgramsAndNoPlantedKernel) {
  std::set<std::string> programs;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ / "prefix/bin")) {
    programs.insert(entry.path().filename());
  }
  EXPECT_THAT(programs, testing::ElementsAre("hone", "hone-worker", "honed"));
  EXPECT_TRUE(std::filesystem::exists(folder_ / "prefix/share/hone/deploy/honed.toml"));
  EXPECT_TRUE(std::filesystem::exists(folder_ / "prefix/share/hone/proto/hone/v1/service.proto"));
  EXPECT_THAT(Shell({"prefix/bin/hone", "--local", "tune", "8x8x8", "--families", "planted"}),
              Exits(2, "unknown family \"planted\""));
  EXPECT_THAT(Shell({"prefix/bin/hone", "--local", "tune", "8x8x8", "--trials", "2"}), Exits(0));
}

TEST_F(Install, TheExampleBuildsAgainstItAndRuns) {
  if (HONE_SANITIZED) GTEST_SKIP() << "A plain program cannot link a sanitized library.";
  ASSERT_THAT(Shell({HONE_CMAKE, "-S", "prefix/share/doc/hone/examples/cpp", "-B", "example",
                     "-DCMAKE_PREFIX_PATH=" + (folder_ / "prefix").string(),
                     "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"}),
              Exits(0));
  ASSERT_THAT(Shell({HONE_CMAKE, "--build", "example"}), Exits(0));
  StartDaemon();
  ASSERT_THAT(Hone("tune 64x256x128 --dtype f32 --epilogue bias_relu --trials 2"), Exits(0));
  const Finished ran = Shell({"example/linear_layer"});
  EXPECT_THAT(ran, Exits(0));
  EXPECT_THAT(ran.out, testing::HasSubstr("D[0,0] = 65"));
}

TEST_F(Install, TunesAndRunsWithTheCheckoutGone) {
  // Empty file systems cover both folders, in a mount namespace that only this script sees.
  const auto hidden = [this](const std::string& script) {
    return Shell({"unshare", "--map-root-user", "--mount", "sh", "-ec",
                  R"(mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; )" + script, "sh",
                  HONE_BUILD_DIR, HONE_SOURCE_DIR});
  };
  if (const Finished probe = hidden("true"); probe.status != 0) {
    GTEST_SKIP() << "This host allows no private mounts: " << probe.err;
  }
  EXPECT_THAT(hidden(R"(test ! -e "$2/CMakeLists.txt"
                        mv prefix moved
                        PATH=$PWD/moved/bin:$PATH
                        hone --local tune 8x8x8 --trials 2
                        hone --local run 8x8x8)"),
              Exits(0));
}

}  // namespace
}  // namespace hone::test
