// A linear layer with its bias and ReLU in one kernel. With honed running:
//
//   hone tune 64x256x128 --dtype f32 --epilogue bias_relu --device cpu
//   cmake -S . -B build && cmake --build build && build/linear_layer
//
// For a GPU, set `device` to its ordinal, pass its pointers, and set `call.stream`.
#include <hone/client.h>

#include <iostream>
#include <vector>

int main() {
  constexpr size_t kTokens = 64;
  constexpr size_t kOutputs = 256;
  constexpr size_t kInputs = 128;
  const std::vector<float> input(kTokens * kInputs, 1);
  const std::vector<float> weight(kOutputs * kInputs, 0.5);
  const std::vector<float> bias(kOutputs, 1);
  std::vector<float> output(kTokens * kOutputs);

  hone::client::Problem problem;
  problem.m = kTokens;
  problem.n = kOutputs;
  problem.k = kInputs;
  problem.a_dtype = "f32";
  problem.epilogue = "bias_relu";
  problem.device = hone::client::kCpu;

  hone::client::Call call;
  call.a = input.data();
  call.b = weight.data();
  call.d = output.data();
  call.operands[0] = {"bias", bias.data()};

  hone::client::Client client;
  if (const hone::client::Status status = client.Matmul(problem, call); !status.ok()) {
    std::cerr << status.message << "\n";
    return 1;
  }
  std::cout << "D[0,0] = " << output[0] << "\n";

  if (hone::client::Choice choice; client.Lookup(problem, choice).ok()) {
    std::cout << choice.config << ": " << choice.speedup << " times the baseline's speed\n";
  }
}
