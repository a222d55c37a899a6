// cuBLASLt's algorithms as a family. Only a GPU can say which there are, so it has no seeds: the
// worker lists them.
#pragma once

#include "kernels/families/family.h"
#include "kernels/launch/cublaslt_algorithm.h"

namespace hone {

const Family& CublasltFamily();

// The complete config that names an algorithm.
Config CublasltConfig(const CublasltAlgorithm& algorithm);

}  // namespace hone
