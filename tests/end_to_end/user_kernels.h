// Small kernels of a user's, as files.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {

// A function `f(float* out, float* in, int n)` that must make `out` twice `in`, where in[i] = i.
struct Doubling {
  std::string body = "for (int i = 0; i < n; ++i) out[i] = 2 * in[i];";
  std::string variants = "[0, 1]";  // The values of its one parameter, VARIANT.
  std::string head;                 // Before the function.
  std::string language = "C++";
  std::string out_access = "WriteOnly";
  std::string check =
      R"("ReferenceArguments": [{"TargetName": "out", "FillType": "Generator", "DataSource": "2 * i"}])";

  std::string Source() const;
  std::string T1() const;  // It names the source k.cc.
};

inline constexpr const char* kByReference = R"("ReferenceConfig": "default")";

// For the files k.json and k.cc.
inline const std::string kKernel = " --kernel k.json --size n=100";

template <typename Base>
class WithKernel : public Base {
 protected:
  void Save(const Doubling& kernel) const {
    this->Write("k.cc", kernel.Source());
    this->Write("k.json", kernel.T1());
  }
};

}  // namespace hone::test
