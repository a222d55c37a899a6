// libhone: runs the kernels that hone has tuned. It needs C++17.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace hone::client {

struct [[nodiscard]] Status {
  // The numbers are gRPC's, and its other codes may occur too.
  enum Code : int {
    kOk = 0,
    kInvalidArgument = 3,
    kNotFound = 5,
    kResourceExhausted = 8,
    kFailedPrecondition = 9,
    kUnavailable = 14,
  };

  Code code = kOk;
  std::string message;

  bool ok() const { return code == kOk; }
};

struct Options {
  // HOST:PORT or unix:PATH. The default, and any credentials, are found as `hone` finds them.
  std::string server;
  // A file from `hone export`, to use instead of a daemon. Default: $HONE_BUNDLE, unless `server`
  // is given.
  std::string bundle;
  // Ask the daemon to tune, in the background, what it has no choice for. Where nothing else can
  // run a quantised or grouped problem meanwhile, its first call waits for one kernel to be built.
  bool tune_on_miss = true;
};

inline constexpr int kCpu = -1;

// D[M,N] = epilogue(A[M,K] * B[K,N]). The fields are those of hone.v1.Problem, and one that is zero
// or empty takes its default.
struct Problem {
  int32_t m = 0;
  int32_t n = 0;
  int32_t k = 0;
  int32_t batch = 0;
  std::string_view a_dtype;
  std::string_view b_dtype;
  std::string_view out_dtype;
  std::string_view layout;
  int32_t lda = 0;
  int32_t ldb = 0;
  int32_t ldd = 0;
  std::string_view epilogue;
  std::string_view numerics;
  std::string_view cache;
  std::string_view overlap;
  std::string_view constant;
  std::string_view scaling;
  std::string_view zero_points;
  std::string_view interleaved;
  int32_t groups = 0;
  std::string_view spread;
  int32_t gather = 0;  // For an A with no rows, give 0, and call with a_rows and a null A.
  std::string_view scatter;
  std::string_view objective;
  int32_t device = 0;  // A GPU's ordinal in this process, or kCpu.
  std::string_view parts;
  std::string_view scale_dtype;
  std::string_view quantise;
  // With `groups`, it makes the problem a whole layer of experts, whose D is M by K.
  int32_t topk = 0;
  int32_t all_groups = 0;
  std::string_view down_bias;
};

// A source of scratch memory on the problem's device, such as a framework's caching allocator.
class Allocator {
 public:
  virtual ~Allocator() = default;
  // Aligned to 256 bytes. Null if there is none.
  virtual void* Allocate(size_t bytes, void* stream) = 0;
  // The work that uses it has been put on `stream`, and may not have run yet.
  virtual void Free(void* scratch, void* stream) = 0;
};

// A tensor that the epilogue reads or writes, by its name there; or one of a_scale, b_scale,
// b_tensor_scale, b_zero, offsets, a_rows and d_rows; or b_1, b_2 or b_3, which are the later parts
// of B. A layer of experts has topk_ids, topk_weights and down, and perhaps down_scale,
// down_tensor_scale, down_zero and down_bias.
struct Operand {
  std::string_view name;
  const void* data = nullptr;
};

struct Call {
  const void* a = nullptr;
  const void* b = nullptr;
  void* d = nullptr;
  Operand operands[22] = {};
  double alpha = 1;
  double beta = 0;
  void* stream = nullptr;          // A cudaStream_t. The default one is the current context's.
  Allocator* allocator = nullptr;  // Default: a stream-ordered pool.
};

enum class Match { kNone, kExact, kRange, kNearest };

struct Choice {
  Match match = Match::kNone;
  std::string config;
  double time_us = 0;  // Of the problem that was tuned.
  double speedup = 0;  // The baseline's time over the config's.
  bool stale = false;
};

struct Counts {
  int64_t hits = 0;       // Calls that ran a choice.
  int64_t fallbacks = 0;  // Calls that ran cuBLASLt's first pick, or an untuned kernel.
  int64_t refusals = 0;   // Calls that had no kernel to run.
  int64_t lookups = 0;    // Problems that were asked of the daemon or the bundle.
  int64_t failed_lookups = 0;
};

// Puts weights of 4 or 8 `bits` in the order that `interleaved = "on"` reads, in place in the
// host's memory. They are columns of B back to back, each a multiple of 16 bytes.
__attribute__((visibility("default"))) Status Interleave(void* weights, size_t bytes, int bits);

// The a_scale or b_scale of mxfp8, mxfp4 and nvfp4, from `count` scales for each row of A or column
// of B, back to back in the host's memory.
__attribute__((visibility("default"))) std::vector<uint8_t> TileScales(const uint8_t* scales,
                                                                       uint32_t lines,
                                                                       uint32_t count);

// Names a kernel of the user's own: by its T1 file and sizes, or as `hone list` does.
struct KernelOptions {
  std::string file;
  std::map<std::string, int64_t> sizes;
  std::string name;
  // These three are as in Problem. The file of a C++ function implies kCpu.
  std::string cache;
  std::string objective;
  int32_t device = 0;
};

// An array on the kernel's device, or a scalar of the very type that the kernel declares.
struct Argument {
  enum class Kind { kArray, kInteger, kReal, kOther };

  // NOLINTBEGIN(google-explicit-constructor): a launch reads as a call of the kernel.
  template <typename T>
  Argument(T* data) : array(data) {}

  template <typename T, typename = std::enable_if_t<!std::is_pointer_v<T>>>
  Argument(T value)
      : kind(std::is_integral_v<T>         ? Kind::kInteger
             : std::is_floating_point_v<T> ? Kind::kReal
                                           : Kind::kOther),
        bytes(sizeof(T)) {
    static_assert(sizeof(T) <= sizeof bits);
    std::memcpy(&bits, &value, sizeof(T));
  }
  // NOLINTEND(google-explicit-constructor)

  Kind kind = Kind::kArray;
  const void* array = nullptr;
  size_t bytes = 0;
  uint64_t bits = 0;
};

// The config that won for a user's kernel. It is cheap to copy, and its Client must outlive it.
class __attribute__((visibility("default"))) TunedKernel {
 public:
  // Enqueues it on a cudaStream_t; on the CPU, calls it. Arguments are in the file's order.
  Status Launch(std::initializer_list<Argument> arguments, void* stream = nullptr) const;

  const Choice& choice() const { return choice_; }

 private:
  friend class Client;

  const void* launcher_ = nullptr;
  Choice choice_;
};

// Thread-safe, and safe under graph capture. It must outlive the work and the graphs that it has
// put kernels in.
class __attribute__((visibility("default"))) Client {
 public:
  // It reaches for the daemon or the bundle only when first used.
  explicit Client(Options options = {});
  ~Client();

  // Enqueues the product; on the CPU, computes it. With no choice, it uses cuBLASLt, or has a
  // kernel built as `Options` says. Failing both, it returns kFailedPrecondition and has touched
  // nothing.
  Status Matmul(const Problem& problem, const Call& call);

  // Fails if the daemon or the bundle could not be asked.
  Status Lookup(const Problem& problem, Choice& choice);

  // Asks for the kernel's choice, and loads it. kNotFound if it has none.
  Status LoadKernel(const KernelOptions& options, TunedKernel& kernel);

  // Asks again about every problem so far, and adopts the answers. On an error, nothing changes.
  Status Refresh();

  Counts counts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone::client
