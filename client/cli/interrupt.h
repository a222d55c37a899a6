// Ctrl-C as a request to stop, not as sudden death.
#pragma once

#include <functional>
#include <thread>

namespace hone::cli {

// While one of these lives, the first SIGINT or SIGTERM calls `action` on another thread, and a
// repeated one ends the process. One at a time.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> action);
  ~OnInterrupt();

 private:
  std::thread waiter_;
};

bool WasInterrupted();

// Ends the process by the signal that was caught, if one was. Only then does a shell stop the
// script or loop around it.
void ResendInterrupt();

}  // namespace hone::cli
