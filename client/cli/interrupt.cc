#include "client/cli/interrupt.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <utility>

namespace hone::cli {
namespace {

constexpr int kStopSignals[] = {SIGINT, SIGTERM};

std::atomic<int> caught_signal = 0;
sem_t wake_waiter;  // Unlike a condition variable, safe in a signal handler.

void Catch(int signal) {
  caught_signal = signal;
  std::signal(signal, SIG_DFL);
  sem_post(&wake_waiter);
}

}  // namespace

OnInterrupt::OnInterrupt(std::function<void()> action) {
  sem_init(&wake_waiter, 0, 0);
  waiter_ = std::thread([action = std::move(action)] {
    while (sem_wait(&wake_waiter) != 0) {
    }
    if (WasInterrupted()) action();
  });
  for (const int signal : kStopSignals) std::signal(signal, Catch);
}

OnInterrupt::~OnInterrupt() {
  for (const int signal : kStopSignals) std::signal(signal, SIG_DFL);
  sem_post(&wake_waiter);
  waiter_.join();
}

bool WasInterrupted() { return caught_signal != 0; }

void ResendInterrupt() {
  if (WasInterrupted()) std::raise(caught_signal);
}

}  // namespace hone::cli
