#include "kernels/runtime/plan/launcher.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/runtime/cublaslt/cublaslt_form.h"
#include "kernels/runtime/cublaslt/cublaslt_pass.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace hone {
namespace {

// The bytes of a kernel's one struct, laid out as C would.
class Parameter {
 public:
  // Null if the field does not fit.
  std::byte* AddField(size_t bytes, size_t align_bytes) {
    const size_t offset = RoundUp(size_, align_bytes);
    if (offset + bytes > bytes_.size()) return nullptr;
    std::fill(bytes_.begin() + size_, bytes_.begin() + offset, std::byte{0});
    size_ = offset + bytes;
    align_bytes_ = std::max(align_bytes_, align_bytes);
    return &bytes_[offset];
  }

  std::span<const std::byte> bytes() const { return {bytes_.data(), RoundUp(size_, align_bytes_)}; }

 private:
  alignas(kTensorMapAlignBytes)
      std::array<std::byte, 4096> bytes_;  // Clearing it would slow each launch.
  size_t size_ = 0;
  size_t align_bytes_ = 1;
};

TensorMapSpec SpecOf(const v1::TensorMap& map, const Call& call) {
  TensorMapSpec spec{.element_bytes = map.element_bytes(),
                     .rank = map.extents_size(),
                     .address = static_cast<Address>(Evaluate(map.address(), call)),
                     .swizzle_bytes = map.swizzle_bytes(),
                     .l2_promotion_bytes = map.l2_promotion_bytes(),
                     .rounds_to_tf32 = map.rounds_to_tf32(),
                     .wide_chunks = map.wide_chunks()};
  for (int i = 0; i < spec.rank; ++i) {
    spec.extents[i] = Evaluate(map.extents(i), call);
    spec.box[i] = map.box(i);
    if (i > 0) spec.stride_bytes[i - 1] = Evaluate(map.stride_bytes(i - 1), call);
  }
  return spec;
}

absl::Status AddArgument(Driver& driver, const v1::Argument& argument, const Call& call,
                         Parameter& parameter) {
  const size_t integer_bytes = argument.has_i32() ? sizeof(int32_t) : sizeof(int64_t);
  std::byte* field = argument.has_tensor_map()
                         ? parameter.AddField(kTensorMapBytes, kTensorMapAlignBytes)
                         : parameter.AddField(integer_bytes, integer_bytes);
  if (field == nullptr) return absl::DataLossError("the plan has too many arguments");
  if (argument.has_tensor_map()) {
    return driver.EncodeTensorMap(SpecOf(argument.tensor_map(), call), field);
  }
  // Little-endian, so a 32-bit field takes the first four bytes.
  const int64_t value = Evaluate(argument.has_i32() ? argument.i32() : argument.i64(), call);
  std::memcpy(field, &value, integer_bytes);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Launcher>> Launcher::Load(Driver& driver, v1::Plan plan,
                                                         absl::string_view binary) {
  HONE_RETURN_IF_ERROR(CheckPlan(plan));
  if (!plan.kernel().empty()) return absl::FailedPreconditionError("the plan is for no product");
  std::unique_ptr<Launcher> launcher(new Launcher(driver, std::move(plan)));
  HONE_RETURN_IF_ERROR(launcher->LoadSteps(binary));
  return launcher;
}

Launcher::~Launcher() {
  if (binary_ != nullptr) driver_.UnloadBinary(binary_);
}

absl::Status Launcher::LoadSteps(absl::string_view binary) {
  for (const v1::Operand& operand : plan_.operands()) {
    HONE_ASSIGN_OR_RETURN(operand_types_.emplace_back(), ParseDType(operand.dtype()));
  }
  for (const v1::Step& step : plan_.steps()) {
    LoadedStep& loaded = steps_.emplace_back();
    loaded.attributes = {step.cublaslt().attributes().begin(), step.cublaslt().attributes().end()};
    if (CublasltPass::IsNeededBy(step.cublaslt())) {
      HONE_ASSIGN_OR_RETURN(
          loaded.pass, CublasltPass::Load(driver_, step.cublaslt(), operand_types_[kOperandD]));
    }
    if (!step.has_kernel()) continue;
    if (binary_ == nullptr) {
      HONE_ASSIGN_OR_RETURN(binary_, driver_.LoadBinary(binary));
    }
    const v1::KernelStep& kernel = step.kernel();
    HONE_ASSIGN_OR_RETURN(loaded.kernel,
                          driver_.FindKernel(binary_, kernel.name(), kernel.shared_bytes()));
  }
  return absl::OkStatus();
}

int64_t Launcher::ScratchBytes(const Call& call) const {
  return Evaluate(plan_.scratch_bytes(), call);
}

absl::Status Launcher::Launch(const Call& call, Stream stream) const {
  HONE_RETURN_IF_ERROR(CheckConditions(plan_, call));
  for (int i = 0; i < plan_.steps_size(); ++i) {
    const v1::Step& step = plan_.steps(i);
    if (step.has_kernel()) {
      HONE_RETURN_IF_ERROR(LaunchKernel(step.kernel(), steps_[i].kernel, call, stream));
    } else if (step.has_cublaslt()) {
      CublasltCall vendors = CublasltCallOf(plan_, operand_types_, step.cublaslt(), call);
      vendors.attributes = &steps_[i].attributes;
      HONE_RETURN_IF_ERROR(steps_[i].pass ? steps_[i].pass->Call(vendors, stream)
                                          : driver_.CallCublaslt(vendors, stream));
    } else if (const int64_t bytes = Evaluate(step.fill().bytes(), call); bytes > 0) {
      HONE_RETURN_IF_ERROR(
          driver_.Fill(Evaluate(step.fill().address(), call), step.fill().value(), bytes, stream));
    }
  }
  return absl::OkStatus();
}

absl::Status Launcher::LaunchKernel(const v1::KernelStep& step, KernelHandle kernel,
                                    const Call& call, Stream stream) const {
  const LaunchShape shape{.blocks = Evaluate(step.blocks(), call),
                          .threads = step.threads(),
                          .cluster_blocks = std::max(step.cluster_blocks(), 1),
                          .shared_bytes = step.shared_bytes(),
                          .overlaps_previous = step.overlaps_previous()};
  if (shape.blocks == 0) return absl::OkStatus();
  Parameter parameter;
  for (const v1::Argument& argument : step.arguments()) {
    HONE_RETURN_IF_ERROR(AddArgument(driver_, argument, call, parameter));
  }
  return driver_.Launch(kernel, shape, parameter.bytes(), stream);
}

CublasltCall CublasltCallOf(const v1::Plan& plan, std::span<const DType> types,
                            const v1::CublasltStep& step, const Call& call) {
  const auto matrix = [&](int operand, int64_t rows, int64_t columns) {
    return Matrix{types[operand], rows, columns, plan.operands(operand).column_major(),
                  call.tensors[operand].leading};
  };
  const auto tensor = [&call](int operand) {
    return operand == 0 ? std::nullopt : std::optional(call.tensors[operand]);
  };
  const auto scale = [&call](const v1::CublasltScale& each) -> std::optional<CublasltCall::Scale> {
    if (each.operand() == 0) return std::nullopt;
    return CublasltCall::Scale{call.tensors[each.operand()].address, each.mode()};
  };
  CublasltCall result = {
      .matrices = {matrix(kOperandA, call.m, call.k), matrix(kOperandB, call.k, call.n),
                   matrix(kOperandD, call.m, call.n)},
      .tensors = {call.tensors[kOperandA], call.tensors[kOperandB], call.tensors[kOperandD]},
      .batch = call.batch,
      .workspace = call.scratch,
      .workspace_bytes = step.workspace_bytes(),
      .epilogue = static_cast<uint32_t>(step.epilogue() & ~cublaslt::kRelu),
      .bias = tensor(step.bias()),
      .auxiliary = tensor(step.auxiliary()),
      .addend = tensor(step.addend()),
      .alpha = step.scaled() ? call.alpha : 1,
      .beta = step.scaled() ? call.beta : (step.addend() == 0 ? 0 : 1),
      .scales = {scale(step.a_scale()), scale(step.b_scale())},
      .fast_accumulation = step.fast_accumulation()};
  if (step.has_product()) {
    Matrix& product = result.matrices[kOperandD];
    product = {AccumulatorType(types[kOperandA]), call.m, call.n, step.product_column_major()};
    product.leading = product.inner();
    result.tensors[kOperandD] = {static_cast<Address>(Evaluate(step.product(), call)),
                                 product.leading, product.batch_stride()};
  }
  return result;
}

}  // namespace hone
