// Problems: their canonical form, limits and sizes.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <optional>
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/epilogue/graph.h"
#include "kernels/problem/dtype.h"
#include "kernels/problem/scaling.h"

namespace hone {
namespace v1 {
class Problem;
}

// One operand as it lies in memory. Batches follow each other, `batch_stride()` apart.
struct Matrix {
  DType type = DType::kBF16;
  int64_t rows = 0;
  int64_t columns = 0;
  bool column_major = false;
  int64_t leading = 1;

  // Elements along the contiguous dimension, and along the other.
  int64_t inner() const { return column_major ? rows : columns; }
  int64_t outer() const { return column_major ? columns : rows; }
  int64_t batch_stride() const { return leading * outer(); }
  int64_t Offset(int64_t row, int64_t column) const {
    return column_major ? column * leading + row : row * leading + column;
  }
  // From the first element of the first batch to the last element of the last.
  int64_t SpanBytes(int64_t batch) const {
    return rows * columns == 0 ? 0 : (batch * batch_stride() - leading + inner()) * SizeBytes(type);
  }
  bool operator==(const Matrix&) const = default;
};

enum class Numerics : uint8_t { kReproducible, kBatchInvariant, kFast };

// A graph that is cheap to copy. It starts as `D = acc`.
class SharedGraph {
 public:
  SharedGraph();
  explicit SharedGraph(epilogue::Graph graph);

  const epilogue::Graph& operator*() const { return *graph_; }
  const epilogue::Graph* operator->() const { return graph_.get(); }
  bool operator==(const SharedGraph& other) const { return graph_->text == other->text; }

 private:
  std::shared_ptr<const epilogue::Graph> graph_;
};

// What makes a grouped problem a whole layer of experts. See moe.h.
struct Moe {
  int topk = 0;
  int64_t all_groups = 0;  // Zero if they are the problem's groups.
  bool has_down_bias = false;
  SharedGraph down_epilogue;

  bool operator==(const Moe&) const = default;
};

// One of the two products of such a layer. No message describes it.
struct MoeProduct {
  enum Kind : uint8_t { kNone, kUp, kDown };

  Kind kind = kNone;
  std::vector<int32_t> ends;  // Of its groups in tuning, the largest first.

  bool operator==(const MoeProduct&) const = default;
};

// A valid problem with every default filled in. Made by ProblemFromProto.
struct Problem {
  Matrix a;              // M x K, unless its rows are gathered. Both count elements, so a 4-bit
  Matrix b;              // type halves their K.
  Matrix d;              // M x N, or M x N/2 if the epilogue pairs columns.
  SharedGraph epilogue;  // With the scales of tensors and rows, and the rows' indices.
  Scaling scaling;
  // The widths of the matrices that lie side by side in `b`. Empty if it is one matrix.
  std::vector<int64_t> parts;
  int64_t batch = 1;
  int64_t min_m = 0;  // If not zero, one kernel is wanted for every M from this to m().
  int64_t groups = 0;
  bool skewed = false;
  bool gathers = false;
  bool scatters = false;
  Moe moe;
  MoeProduct in_moe;
  bool interleaved = false;
  int align_bytes = 256;
  Numerics numerics = Numerics::kReproducible;
  bool warm_cache = false;
  bool may_overlap = false;
  bool constant_b = false;
  // Set if the objective is energy: the percent by which a choice may be slower than the fastest.
  std::optional<int> energy_slowdown;

  int64_t m() const { return d.rows; }
  int64_t n() const { return b.columns; }
  int64_t k() const { return a.columns * ValuesInElement(a.type); }
  bool is_range() const { return min_m > 0; }
  bool is_grouped() const { return groups > 0; }
  bool is_moe() const { return moe.topk > 0; }
  bool has_parts() const { return !parts.empty(); }
  // The matrices of B.
  int64_t matrices() const { return is_grouped() ? groups : batch; }
  bool has_quantised_weights() const { return IsWeightOf(a.type, b.type) && !scaling.quantises_a; }
  layout::ScaleGrids grids() const { return GridsOf(a.type, b.type, scaling); }
  bool sums_integers() const { return a.type == DType::kS8; }
  // Whether D is a product of floats itself, in 16 bits or more, with its rows in order.
  bool is_plain() const {
    return epilogue->is_plain() && IsWideFloat(d.type) && !sums_integers() && !scatters;
  }
  bool operator==(const Problem&) const = default;
};

// A tensor that a call passes.
struct OperandSpec {
  std::string name;
  Matrix matrix;      // A vector is one row or column, and a scalar one element.
  int64_t batch = 1;  // 1 if the batches share it.
  int align_bytes = 0;
  bool is_output = false;
  bool is_tiled = false;  // Block scales: each row of the matrix holds those of 128 lines.
};

// The operands that scales and groups bring; docs/types.md has their shapes.
inline constexpr const char* kScaleOfA = "a_scale";
inline constexpr const char* kScaleOfB = "b_scale";
inline constexpr const char* kTensorScaleOfB = "b_tensor_scale";  // Beside those of blocks.
inline constexpr const char* kZeroOfB = "b_zero";
inline constexpr const char* kGroupEnds = "offsets";
inline constexpr const char* kRowsOfA = "a_rows";
inline constexpr const char* kRowsOfD = "d_rows";
inline constexpr int kMaxFurtherOperands = 6;

// The operands that hold the parts of B.
inline constexpr std::array kPartsOfB = {"B", "b_1", "b_2", "b_3"};

struct PartOfB {
  int operand = 0;    // Its position among the problem's.
  int64_t first = 0;  // The column of B at which it starts.
  Matrix matrix;
};

// A B that is one matrix is its own only part.
std::vector<PartOfB> PartsOfB(const Problem& problem);

// Such as "4096,1024,1024". Empty if B is one matrix.
std::string PartsText(const Problem& problem);

// A, B, D, the epilogue's other tensors, and then further scales, indices and parts of B, or the
// rest of a layer of experts.
std::vector<OperandSpec> OperandsOf(const Problem& problem);

// Its position among those. Zero if the problem has no such operand.
int OperandIndex(const Problem& problem, absl::string_view name);

// D's type, if nothing says otherwise.
DType UsualOutputType(const Problem& problem);

// One of the epilogue's tensors. It is packed, but for D, and for a C that could be D.
Matrix MatrixOf(const Problem& problem, const epilogue::Tensor& tensor);

// The same problem and leading dimensions at one M.
Problem WithM(Problem problem, int64_t m);

// Rows of a quantised copy of A start at multiples of this.
inline constexpr int kQuantisedRowBytes = 128;

// The product that follows once A is quantised. Its operands have the same positions. A problem
// that does not quantise A is its own.
Problem AfterQuantising(Problem problem);

// No operand may span more than this, so sums of sizes cannot overflow.
inline constexpr int64_t kMaxOperandBytes = int64_t{1} << 46;

inline constexpr int kMaxGroups = 4096;

// Checks a problem and fills in its defaults. An error names the field and the fix.
absl::StatusOr<Problem> ProblemFromProto(const v1::Problem& message);

v1::Problem ToProto(const Problem& problem);

// Sets m from "16", or m and min_m from "9..16". An error names it as `field`.
absl::Status ParseM(absl::string_view field, absl::string_view text, v1::Problem& message);

// Sets the sizes from "MxNxK", where M may be a range.
absl::Status ParseShape(absl::string_view text, v1::Problem& message);

// Reads one size, such as a leading dimension. An error names it as `field`.
absl::StatusOr<int32_t> ParseSize(absl::string_view field, absl::string_view text);

// The problem as the command line takes it, without its defaults: "16x64x32 --dtype f16". Two
// problems are equal exactly when these are, so it is also the problem's key.
std::string ToString(const Problem& problem);

double Flops(const Problem& problem);

// The matrices of B that have any rows to multiply in tuning.
int64_t UsedMatrices(const Problem& problem);

// The bytes that any kernel must move: each input read once, and each output written once.
double TrafficBytes(const Problem& problem);

// A rough time on a data-centre GPU, for weighing problems against each other.
double RooflineUs(const Problem& problem);

// The memory that all operands take, with the gaps between their rows.
int64_t SpanBytes(const Problem& problem);

// The largest power of two, up to 256, that the address of every row or column of `matrix` is a
// multiple of.
int RowAlignmentBytes(const Problem& problem, const Matrix& matrix);

}  // namespace hone
