// The products of PyTorch's linear layers, which run only where hone's kernel is the faster.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/lib/dispatcher.h"
#include "client/python/torch.h"

namespace hone::python {

// The products of Y = X W^T + bias, as bits. W may also be stored as K by N, for Y = X W + bias.
enum Pass : int { kForward = 1, kInputGradient = 2, kWeightGradient = 4 };

struct Layer {
  std::string_view name;  // Layers of one name are counted together.
  bool weight_is_k_by_n = false;
  bool constant_weight = false;
};

// How often the layers of one name ran one problem.
struct LayerCalls {
  std::string name;
  Pass pass;
  const client::Entry* entry;
  bool ran_choice;
  int64_t count;
  double cpu_gain;  // Over PyTorch. Zero if the two were not timed.
};

// All of it needs the GIL. It must not outlive the dispatcher.
class Layers {
 public:
  Layers(client::Dispatcher& dispatcher, const Torch& torch)
      : dispatcher_(dispatcher), torch_(torch) {}

  // Those of the `passes` in which hone's kernel may be the faster. It is quick, and takes any
  // objects. A pass counts as faster if the call is no plain product, or if its problem is new and
  // it may not `ask`. An empty `dtype` is the tensors' own.
  int Faster(const Layer& layer, nb::handle input, nb::handle weight, bool has_bias,
             std::string_view dtype, int passes, bool ask);

  // Faster() and Run() in one, for a forward pass that needs no gradient and no conversion. It
  // takes any objects, and gives NotImplemented for all but the plainest call of a known problem.
  nb::object Infer(const Layer& layer, nb::handle input, nb::handle weight, nb::handle bias);

  // One pass's product, or None if PyTorch should run it. Its factors are X and W, dY and W, or dY
  // and X. They and the bias are contiguous, not empty, and of one type and device.
  nb::object Run(const Layer& layer, Pass pass, nb::handle left, nb::handle right, nb::handle bias,
                 std::string_view dtype);

  std::vector<LayerCalls> calls() const;

 private:
  struct Use {
    const client::Entry* entry;
    Pass pass;
    bool ran_choice;

    bool operator==(const Use&) const = default;
    template <typename H>
    friend H AbslHashValue(H hash, const Use& use) {
      return H::combine(std::move(hash), use.entry, use.pass, use.ran_choice);
    }
  };

  struct Factors {
    nb::handle like;  // The output gets this tensor's type and device.
    const TorchTensor& left;
    const TorchTensor& right;
    const std::optional<TorchTensor>& bias;
  };

  nb::object Launch(const Layer& layer, Pass pass, const client::Entry& entry,
                    const Factors& factors);
  std::string_view TypeOf(const TorchTensor& tensor) const;
  const client::Entry* Find(const client::Problem& problem);
  bool IsFaster(const client::Entry& entry);
  void Count(const Layer& layer, const Use& use);

  client::Dispatcher& dispatcher_;
  const Torch& torch_;
  absl::flat_hash_map<std::string, absl::flat_hash_map<Use, int64_t>> counts_;
  absl::flat_hash_map<const client::Entry*, double> cpu_gains_;
};

}  // namespace hone::python
