// The family list of honed-planted: the real families, behind some that misbehave on purpose.
//
//   planted  wrong, crashing and endless kernels. They rank first and do an eighth of the work of
//            the one sound config, flaw=none. $PLANTED_REVISION stands for a change of its source.
//   gated    sound, but flaw=waits holds a trial until the file $PLANTED_GATE exists. CPU only.
//   narrow   sound for M up to 16, which its plan says.
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/families/common/knob_values.h"
#include "kernels/families/cpu/family.h"
#include "kernels/families/cublaslt/family.h"
#include "kernels/families/registry.h"
#include "kernels/families/simt/family.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kNarrowRows = 16;

// Each block computes one row of D.
constexpr absl::string_view kRowSource = R"(
struct Tensor { float* data; long long leading, batch_stride; };
struct Params { Tensor a, b, d; int m, n, k; };

static void Row(const Params& p, long long row) {
  if (kFlaw == fault) *reinterpret_cast<volatile float*>(p.d.data - (1LL << 60)) = 0;
  while (kFlaw == hang && *static_cast<volatile float*>(p.a.data) != 12345.0f) {}
  if (kFlaw == half && row >= p.m / 2) return;
  if (kFlaw == few_rows && row >= 16) return;
  for (int pass = 0; pass < (kFlaw == none ? 8 : 1); ++pass) {
    for (int column = 0; column < p.n; ++column) {
      float sum = 0;
      for (int i = 0; i < (kFlaw == short_k ? p.k - 1 : p.k); ++i) {
        sum += p.a.data[row * p.a.leading + i] * p.b.data[column * p.b.leading + i];
      }
      p.d.data[row * p.d.leading + column] = sum;
    }
  }
  if (kFlaw == overrun && row == p.m - 1) p.d.data[row * p.d.leading + p.n] = 1;
}
)";

constexpr absl::string_view kGpuEntry = R"(
extern "C" __global__ void planted(const Params p) { Row(p, blockIdx.x); }
)";

constexpr absl::string_view kCpuEntry = R"(
extern "C" int access(const char*, int);
extern "C" int usleep(unsigned);
extern "C" char* getenv(const char*);
extern "C" void planted(const void* params, long block, void*) {
  while (kFlaw == waits && access(getenv("PLANTED_GATE"), 0) != 0) usleep(5000);
  Row(*static_cast<const Params*>(params), block);
}
)";

class PlantedFamily : public Family {
 public:
  PlantedFamily(absl::string_view name, std::vector<std::string> flaws)
      : name_(name), flaws_(std::move(flaws)) {}

  absl::string_view name() const override { return name_; }

  bool RunsOn(const Target& target) const override { return name_ != "gated" || !target.is_gpu(); }

  absl::Status Accepts(const Problem& problem, const Target&) const override {
    const bool plain = problem.a.type == DType::kF32 && problem.d.type == DType::kF32 &&
                       !problem.a.column_major && problem.b.column_major &&
                       !problem.d.column_major && problem.batch == 1 && problem.is_plain();
    if (!plain) return InvalidArgument("it takes f32, rcr and one batch");
    if (name_ == "narrow" && problem.m() > kNarrowRows) return InvalidArgument("M is too large");
    return absl::OkStatus();
  }

  std::vector<Knob> Knobs(const Problem&, const Target&) const override {
    return {{"flaw", "what is wrong with it", flaws_}};
  }

  std::vector<Config> Seeds(const Problem&, const Target&) const override {
    std::vector<Config> seeds;
    for (const std::string& flaw : flaws_) seeds.push_back(ConfigWith(flaw));
    return seeds;
  }

  absl::StatusOr<Config> Resolve(const Problem&, const Target&,
                                 const Config& config) const override {
    return ConfigWith(WordKnob(config, "flaw", flaws_.back()));
  }

  double EstimateUs(const Problem&, const Target&, const Config& config) const override {
    return FlawOf(config) == "none" ? 2e-3 : 1e-3;
  }

  std::string Source(const Problem&, const Target& target, const Config& config) const override {
    return absl::StrCat("enum Flaw { none, half, short_k, overrun, fault, hang, waits, few_rows };",
                        "constexpr Flaw kFlaw = ", FlawOf(config), ";", kRowSource,
                        target.is_gpu() ? kGpuEntry : kCpuEntry);
  }

  v1::Plan Plan(const Problem& problem, const Target&, const Config&) const override {
    v1::Plan result = plan::Start(problem);
    if (name_ == "narrow") plan::Require(result, AtMost(plan::M(), kNarrowRows), "M is small");
    v1::KernelStep& step = *result.add_steps()->mutable_kernel();
    step.set_name("planted");
    *step.mutable_blocks() = plan::M().formula();
    step.set_threads(1);
    for (const int operand : {kOperandA, kOperandB, kOperandD}) {
      for (const plan::Value& field :
           {plan::AddressOf(operand), plan::Leading(operand), plan::BatchStride(operand)})
        *step.add_arguments()->mutable_i64() = field.formula();
    }
    for (const plan::Value& size : {plan::M(), plan::N(), plan::K()})
      *step.add_arguments()->mutable_i32() = size.formula();
    return result;
  }

  std::string Explain(const Problem&, const Target&, const Config& config) const override {
    return FlawOf(config);
  }

  std::string SourceHash() const override {
    const char* revision = std::getenv("PLANTED_REVISION");
    return revision == nullptr ? "1" : revision;
  }

 private:
  static std::string FlawOf(const Config& config) { return *config.Find("flaw"); }
  Config ConfigWith(const std::string& flaw) const { return {name_, {{"flaw", flaw}}}; }

  const std::string name_;
  const std::vector<std::string> flaws_;
};

}  // namespace

std::span<const Family* const> AllFamilies() {
  static const PlantedFamily kPlanted("planted",
                                      {"half", "short_k", "overrun", "fault", "hang", "none"});
  static const PlantedFamily kGated("gated", {"waits", "none"});
  static const PlantedFamily kNarrow("narrow", {"few_rows"});
  static const Family* const kFamilies[] = {&kPlanted,    &kGated,       &kNarrow,
                                            &CpuFamily(), &SimtFamily(), &CublasltFamily()};
  return kFamilies;
}

}  // namespace hone
