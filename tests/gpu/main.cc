#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tests/gpu/on_gpu.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  hone::test::SweepFlags& flags = hone::test::Flags();
  for (absl::string_view flag : std::span(argv + 1, argc - 1)) {
    if (flag == "--wide") {
      flags.wide = true;
    } else if (!absl::ConsumePrefix(&flag, "--seed=") || !absl::SimpleAtoi(flag, &flags.seed)) {
      std::cerr << "Besides GoogleTest's flags, there are --wide and --seed=N.\n";
      return 2;
    }
  }
  return RUN_ALL_TESTS();
}
