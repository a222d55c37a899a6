// A libFuzzer target. Confined source has nothing left that confining it again would change.
#include "kernels/user/includes.h"

#include "tests/fuzz/checks.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hone::user::Code code;
  code.set_source(data, size);
  code.add_headers()->set_name("own.h");
  code = Confined(code);
  hone::fuzz::Require(Confined(code).source() == code.source());
  return 0;
}
