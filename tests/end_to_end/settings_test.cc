#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using Settings = EndToEnd;

TEST_F(Settings, AreTomlAsPeopleSaveIt) {
  Write("honed.toml",
        "\xef\xbb\xbf# A comment\r\ndb = \"x#1.db\"  # and another\r\nmax_problems = 1_0\r\n"
        "no-yield = true\r\nlisten = [\r\n  'unix:a.sock',\r\n  \"unix:b.sock\",\r\n]\r\n");
  StartDaemon(CommandOf("honed", "--settings honed.toml --metrics none --devices cpu"));
  EXPECT_TRUE(std::filesystem::exists(folder_ / "x#1.db"));
  EXPECT_THAT(Hone("--server unix:b.sock devices"), Exits(0));
}

TEST_F(Settings, AMistakeNamesItsLine) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"\nmax-job = 5", "line 2: there is no setting \"max-job\""},
           {"turn = 5s", "line 1"},
           {"\n\nturn = 0.5", "line 3: write a quoted text"}}) {
    Write("honed.toml", text);
    EXPECT_THAT(Process(DaemonCommand("--settings honed.toml")).Wait(), Exits(2, cause));
  }
}

}  // namespace
}  // namespace hone::test
