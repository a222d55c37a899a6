#include "kernels/user/includes.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "kernels/compile/compile.h"
#include "kernels/compile/compilers.h"
#include "support/files.h"
#include "tests/problems.h"

namespace hone::user {
namespace {

using testing::HasSubstr;

std::string ConfinedSource(const std::string& source) {
  Code code;
  code.set_source(source);
  code.add_headers()->set_name("own.h");
  return Confined(code).source();
}

TEST(Includes, OrdinarySourceStaysAsItIs) {
  const std::string source =
      "#include \"own.h\"\n  # include <cub/cub.cuh>  // We include it.\nint include, /* [N] */ "
      "embed;\n";
  EXPECT_EQ(ConfinedSource(source), source);
}

TEST(Includes, StringsAndCommentsStayAsTheyAre) {
  const std::string source = "f(\"#include\", \"x\");  // #include \"../old.h\"\n";
  EXPECT_EQ(ConfinedSource(source), source);
}

TEST(Includes, LinesKeepTheirNumbers) {
  EXPECT_EQ(ConfinedSource("#define A \\\r\n  1 \\ \r\n + 2\r\nint a;"),
            "#define A   1  + 2\n\n\nint a;");
  EXPECT_EQ(ConfinedSource("// /\\\\\n\nint a;"), "// /\\;\n\nint a;");
}

TEST(Includes, NoByteOrderMarkIsLeftAtTheStart) {
  EXPECT_EQ(ConfinedSource("\xEF\xBB\xBFint a;"), "int a;");
  EXPECT_EQ(ConfinedSource("\\\n\xEF\xBB\xBFint a;"), "int a;\n");
}

TEST(Includes, HeadersAreConfinedToo) {
  Code code;
  code.add_headers()->set_text("#include \"../x.h\"");
  EXPECT_THAT(Confined(code).headers(0).text(), HasSubstr("#error only files that were sent"));
}

// A file in the working folder, which says so in a compiler's errors if it is read.
class PrivateFile : public testing::Test {
 protected:
  PrivateFile() { EXPECT_EQ(ErrorOf(WriteFile(name_, "#error it was read\n")), "OK"); }
  ~PrivateFile() override { std::filesystem::remove(name_); }

  // `errors_of` must read the file from most of these sources, and from none once it is confined.
  void ExpectNeverRead(const std::function<std::string(const std::string&)>& errors_of) {
    const std::string sources[] = {
        "#include \"NAME\"",
        "#include <PATH>",
        "#include <../../../../../../../..PATH>",
        "#include_next \"PATH\"",
        "#import \"PATH\"",
        "#define F \"PATH\"\n#include F",
        "#/* \n */include/**/\"PATH\"",
        "#inc\\\nlu\\ \r\nde \"PATH\"",
        "#inc?\?/\nlude \"PATH\"",
        "?\?=include \"PATH\"",
        "/* a\n b */ #include \"PATH\"",
        "%:include \"PATH\"",
        "%\\\n:\f\vinclude \"PATH\"",
        "//\r#include \"PATH\"",
        std::string("#\0", 2) + "include \"PATH\"",
        "\xEF\xBB\xBF#include \"PATH\"",
        "auto a = R\"(/*)\";\n#include \"PATH\"\n//*/",
    };
    int read = 0;
    for (const std::string& pattern : sources) {
      const std::string source = absl::StrReplaceAll(
          pattern + "\n", {{"NAME", name_}, {"PATH", std::filesystem::absolute(name_).string()}});
      read += absl::StrContains(errors_of(source), "it was read") ? 1 : 0;
      EXPECT_THAT(errors_of(ConfinedSource(source)), testing::Not(HasSubstr("it was read")))
          << absl::CEscape(pattern);
    }
    EXPECT_GE(read, 8);
  }

  const std::string name_ = absl::StrCat("private_", getpid(), ".h");
};

TEST_F(PrivateFile, IsNotIncludedByTheHostsCompiler) {
  ExpectNeverRead([](const std::string& source) {
    return RunHostCompiler({"-std=c++11", "-E", "-x", "c++", "-"}, source).value().errors;
  });
}

TEST_F(PrivateFile, IsNotIncludedWhenNvrtcCompiles) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "no CUDA toolkit";
  ExpectNeverRead([](const std::string& source) {
    worker::CompileRequest request;
    request.set_arch("sm_90a");
    request.set_source(source + "#error end\n");
    return Compile(request).value().errors();
  });
}

}  // namespace
}  // namespace hone::user
