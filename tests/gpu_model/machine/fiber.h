#pragma once

#include <functional>
#include <memory>

namespace hone::gpu_model {

// A function with a stack of its own. Destroying one that has not returned unwinds that stack.
class Fiber {
 public:
  // `body` must not throw.
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs the body until it calls Suspend() or returns. False once it has returned.
  bool Resume();
  void Suspend();

 private:
  struct Contexts;
  std::unique_ptr<Contexts> contexts_;
};

}  // namespace hone::gpu_model
