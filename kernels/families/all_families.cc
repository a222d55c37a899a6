// Alone in its file, so that a test's program can link another list in its place.
#include <vector>

#include "kernels/families/cpu/cpu_family.h"
#include "kernels/families/cublaslt/cublaslt_family.h"
#include "kernels/families/registry.h"
#include "kernels/families/simt/simt_family.h"
#include "kernels/families/sm100/sm100_family.h"
#include "kernels/families/sm80/sm80_family.h"
#include "kernels/families/sm90/sm90_family.h"

namespace hone {

std::span<const Family* const> AllFamilies() {
  static const std::vector<const Family*> kFamilies = {
      // From the most general to the most specialised.
      &CpuFamily(), &CublasltFamily(), &SimtFamily(), &Sm80Family(), &Sm90Family(), &Sm100Family(),
  };
  return kFamilies;
}

}  // namespace hone
