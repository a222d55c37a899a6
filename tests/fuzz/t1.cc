// A libFuzzer target. Any text gives one line of error, or a kernel whose configs read back.
#include "client/user/t1.h"

#include "kernels/user/config_space.h"
#include "kernels/user/kernel.h"
#include "tests/fuzz/checks.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hone::fuzz::Require;
  const auto kernel =
      hone::user::ParseT1(hone::fuzz::TextOf(data, size), "t1_files",
                          {.sizes = {{"n", 1000}}, .reference = size % 2 == 0 ? "default" : ""});
  if (hone::fuzz::IsRefused(kernel)) return 0;
  Require(HashOf(*kernel).size() == 64);
  const auto space = hone::user::ConfigSpace::Of(*kernel).value();
  const auto points = space.Sample(1, size);
  if (hone::fuzz::IsRefused(points)) return 0;
  const auto config = hone::ParseConfig(ToString(space.ConfigOf(points->front())));
  Require(config.ok() && space.PointOf(*config).value() == points->front());
  hone::fuzz::IsRefused(space.LaunchOf(points->front()));
  return 0;
}
