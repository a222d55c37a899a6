// All that a search reaches the world by: a compiler, a measurer and a store.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "server/search/compiler.h"
#include "server/search/measurer.h"
#include "server/search/store.h"
#include "server/search/subject.h"

namespace hone {

class Metrics;

// Those of one device. All of it outlives that device's jobs.
struct SearchTools {
  const v1::Device& device;
  Compiler& compiler;
  std::function<std::unique_ptr<Measurer>(const Subject&, std::stop_token)> open_measurer;
  Store& store;
  Metrics& metrics;
};

}  // namespace hone
