// Alone in its file, so that a test's program can link another list in its place.
#include <vector>

#include "kernels/families/cpu/family.h"
#include "kernels/families/cublaslt/family.h"
#include "kernels/families/moe/family.h"
#include "kernels/families/registry.h"
#include "kernels/families/simt/family.h"
#include "kernels/families/sm100/family.h"
#include "kernels/families/sm80/family.h"
#include "kernels/families/sm90/family.h"

namespace hone {

std::span<const Family* const> AllFamilies() {
  static const WithMoe kCpu(CpuFamily());
  static const WithMoe kSimt(SimtFamily());
  static const WithMoe kSm80(Sm80Family());
  static const WithMoe kSm90(Sm90Family());
  static const WithMoe kSm100(Sm100Family());
  // From the most general to the most specialised.
  static const std::vector<const Family*> kFamilies = {
      &kCpu, &CublasltFamily(), &kSimt, &kSm80, &kSm90, &kSm100};
  return kFamilies;
}

}  // namespace hone
