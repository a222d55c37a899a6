#include "kernels/runtime/drivers/child_process.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "support/descriptor.h"

namespace hone {
namespace {

using ::testing::FieldsAre;

ChildResult Shell(const std::string& script, absl::string_view input = "") {
  return RunChild({"sh", "-c", script}, input).value();
}

TEST(ChildProcess, PassesMoreThanAPipeHolds) {
  const std::string input(1 << 20, 'x');
  EXPECT_THAT(Shell("cat; echo done >&2", input), FieldsAre(true, 0, input, "done\n"));
}

TEST(ChildProcess, TellsAFailureFromASignal) {
  EXPECT_THAT(Shell("exit 3"), FieldsAre(false, 0, "", ""));
  EXPECT_THAT(Shell("kill -KILL $$"), FieldsAre(false, SIGKILL, "", ""));
}

TEST(ChildProcess, SaysWhyItCannotStart) {
  EXPECT_EQ(RunChild({"/no/program"}, "").status(),
            absl::FailedPreconditionError("No such file or directory"));
}

TEST(ChildProcess, InheritsOnlyItsStreams) {
  const Descriptor file(open("/dev/null", O_RDONLY));
  EXPECT_FALSE(Shell(absl::StrCat("test -e /proc/self/fd/", file.get())).succeeded);
}

}  // namespace
}  // namespace hone
