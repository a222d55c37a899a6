#pragma once

#include <unistd.h>

#include <utility>

namespace hone {

// Owns a file descriptor, or none if it is given a failed call's -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (ok()) close(number_);
  }

  bool ok() const { return number_ >= 0; }
  int get() const { return number_; }
  // Leaves it open.
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

}  // namespace hone
