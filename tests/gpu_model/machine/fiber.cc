#include "tests/gpu_model/machine/fiber.h"

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <utility>

namespace hone::gpu_model {

// Not a power of two, or the tops of all stacks would compete for the same cache sets.
constexpr size_t kStackBytes = 128 * 1024 + 5 * 64;

struct Fiber::Contexts {
  boost::context::fiber caller;
  boost::context::fiber body;
};

Fiber::Fiber(std::function<void()> body) : contexts_(std::make_unique<Contexts>()) {
  thread_local const boost::context::pooled_fixedsize_stack stacks(kStackBytes, 128, 128);
  contexts_->body = boost::context::fiber(
      std::allocator_arg, boost::context::pooled_fixedsize_stack(stacks),
      [contexts = contexts_.get(), run = std::move(body)](boost::context::fiber&& caller) {
        contexts->caller = std::move(caller);
        run();
        return std::move(contexts->caller);
      });
}

Fiber::~Fiber() = default;

bool Fiber::Resume() {
  contexts_->body = std::move(contexts_->body).resume();
  return static_cast<bool>(contexts_->body);
}

void Fiber::Suspend() { contexts_->caller = std::move(contexts_->caller).resume(); }

}  // namespace hone::gpu_model
