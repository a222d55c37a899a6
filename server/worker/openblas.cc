#include "server/worker/openblas.h"

#include <array>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_split.h"
#include "kernels/reference/reference.h"
#include "kernels/runtime/drivers/host_cpu.h"
#include "server/worker/f32_copies.h"
#include "support/arithmetic.h"
#include "support/dynamic_library.h"
#include "support/status.h"

namespace hone {
namespace {

// From the CBLAS standard.
constexpr int kRowMajor = 101;
constexpr int kColumnMajor = 102;
constexpr int kAsStored = 111;
constexpr int kTransposed = 112;

template <typename T>
using Gemm = void(int order, int a_form, int b_form, int m, int n, int k, T alpha, const T* a,
                  int lda, const T* b, int ldb, T beta, T* c, int ldc);

struct Openblas : DynamicLibrary {
  using DynamicLibrary::DynamicLibrary;
  Gemm<float>* sgemm = Find("cblas_sgemm");
  Gemm<double>* dgemm = Find("cblas_dgemm");
  const char* (*config)() = Find("openblas_get_config");
  const char* (*kernel_name)() = Find("openblas_get_corename");
};

// The library reads these variables once, as it is loaded.
Openblas Open() {
  // It picks its kernel by the CPU's model number, and on a model newer than itself falls back on
  // one that is several times slower. The user's own choice stands.
  const std::string arch = HostArch();
  if (arch == "x86-64-v4") setenv("OPENBLAS_CORETYPE", "SkylakeX", /*overwrite=*/0);
  if (arch == "x86-64-v3") setenv("OPENBLAS_CORETYPE", "Haswell", /*overwrite=*/0);
  setenv("OPENBLAS_NUM_THREADS", absl::StrCat(HostCores()).c_str(), /*overwrite=*/1);
  // Idle threads spin for 2^20 cycles, not tens of milliseconds: still from one call to the next,
  // but not into another contender's sample.
  setenv("OPENBLAS_THREAD_TIMEOUT", "20", /*overwrite=*/1);
  return Openblas("libopenblas.so.0");
}

const Openblas& Library() {
  static const Openblas openblas = Open();
  return openblas;
}

// One matrix of a batch. D comes last.
using Matrices = std::array<reference::View, 3>;

template <typename T>
void CallGemm(Gemm<T>* gemm, const Matrices& matrices) {
  const reference::View& a = matrices[kOperandA];
  const reference::View& b = matrices[kOperandB];
  const reference::View& d = matrices[kOperandD];
  const auto form = [&d](const reference::View& input) {
    return input.column_major == d.column_major ? kAsStored : kTransposed;
  };
  const auto size = [](int64_t value) { return static_cast<int>(value); };
  gemm(d.column_major ? kColumnMajor : kRowMajor, form(a), form(b), size(d.rows), size(d.columns),
       size(a.columns), 1, reinterpret_cast<T*>(a.address), size(a.leading),
       reinterpret_cast<T*>(b.address), size(b.leading), 0, reinterpret_cast<T*>(d.address),
       size(d.leading));
}

class OpenblasRunner final : public Runner {
 public:
  explicit OpenblasRunner(const Problem& problem) : matrices_{problem.a, problem.b, problem.d} {
    constexpr int64_t kAlignBytes = 256;
    for (size_t i = 0; i < matrices_.size(); ++i) {
      copy_offsets_[i] = scratch_bytes_;
      if (!IsNarrow(i)) continue;
      scratch_bytes_ += RoundUp(PackedAs(DType::kF32, matrices_[i]).SpanBytes(1), kAlignBytes);
    }
  }

  int64_t ScratchBytes(const Call& /*call*/) const override { return scratch_bytes_; }

  absl::Status Run(const Call& call, Stream /*stream*/) const override {
    if (call.m == 0 || call.n == 0) return absl::OkStatus();
    for (int64_t batch = 0; batch < call.batch; ++batch) RunOne(call, batch);
    return absl::OkStatus();
  }

 private:
  bool IsNarrow(size_t operand) const { return SizeBytes(matrices_[operand].type) == 2; }

  void RunOne(const Call& call, int64_t batch) const {
    Matrices given;
    Matrices wide;
    for (size_t i = 0; i < matrices_.size(); ++i) {
      const int64_t offset = batch * call.tensors[i].batch_stride * SizeBytes(matrices_[i].type);
      given[i] = wide[i] = ViewOf(matrices_[i], 1, call.tensors[i].address + offset);
      if (!IsNarrow(i)) continue;
      wide[i] = ViewOf(PackedAs(DType::kF32, matrices_[i]), 1, call.scratch + copy_offsets_[i]);
      if (i != kOperandD) ConvertMatrix(given[i], wide[i]);
    }
    if (matrices_[kOperandD].type == DType::kF64) {
      CallGemm(Library().dgemm, wide);
    } else {
      CallGemm(Library().sgemm, wide);
    }
    if (IsNarrow(kOperandD)) ConvertMatrix(wide[kOperandD], given[kOperandD]);
  }

  const std::array<Matrix, 3> matrices_;
  std::array<int64_t, 3> copy_offsets_{};
  int64_t scratch_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> OpenblasVersion() {
  HONE_RETURN_IF_ERROR(Library().status());
  // "OpenBLAS 0.3.21", then its build options.
  const std::vector<std::string> words = absl::StrSplit(Library().config(), ' ');
  return absl::StrCat("OpenBLAS ", words.size() > 1 ? words[1] : "", " ", Library().kernel_name());
}

absl::StatusOr<std::unique_ptr<Runner>> LoadOpenblas(const Problem& problem) {
  HONE_RETURN_IF_ERROR(Library().status());
  return std::make_unique<OpenblasRunner>(problem);
}

}  // namespace hone
