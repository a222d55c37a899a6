#include "tests/end_to_end/user_kernels.h"

#include "absl/strings/substitute.h"

namespace hone::test {

std::string Doubling::Source() const {
  return absl::Substitute("$0\n$1void f(float* out, float* in, int n) { $2 }\n", head,
                          language == "CUDA" ? "__global__ " : "", body);
}

std::string Doubling::T1() const {
  return absl::Substitute(R"({
    "ConfigurationSpace": {"TuningParameters": [{"Name": "VARIANT", "Values": "$0", "Default": 0}]},
    "KernelSpecification": {
      "Language": "$1", "KernelName": "f", "KernelFile": "k.cc",
      "LocalSize": {"X": 1}, "GlobalSize": {"X": 1},
      "Arguments": [
        {"Name": "out", "Type": "float", "MemoryType": "Vector", "Size": "n", "AccessType": "$2"},
        {"Name": "in", "Type": "float", "MemoryType": "Vector", "Size": "n",
         "AccessType": "ReadOnly", "FillType": "Generator", "DataSource": "i"},
        {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": "n"}],
      $3}})",
                          variants, language, out_access, check);
}

}  // namespace hone::test
