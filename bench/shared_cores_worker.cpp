// The process that bench/shared_cores.py times. It uses only the public API, so that it builds
// against any version. Given a model's folder, it answers each line "WORKLOAD SECONDS" with a rate.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <stdexcept>

#include "griffin/ec.h"
#include "griffin/models.h"
#include "griffin/nn.h"

namespace griffin::bench {
namespace {

using Clock = std::chrono::steady_clock;

/// Does some work and checks it, and returns the items done. It may stop early at the deadline.
using Workload = std::function<std::int64_t(Clock::time_point deadline)>;

void require(bool is_right) {
  if (!is_right) throw std::runtime_error("a result is wrong");
}

/// Hundreds of short parallel loops a token. The tokens must be those of the quiet first run.
Workload decode(const char* folder) {
  auto model = std::make_shared<models::Model>(folder);
  const std::vector<models::Token> prompt{1};
  constexpr int kTokens = 16;
  const auto expected = model->generate(prompt, {.max_new_tokens = kTokens});
  return [=](Clock::time_point deadline) {
    std::int64_t tokens = 0;
    model->generate(
        prompt, {.max_new_tokens = kTokens,
                 .on_token = [&](models::Token token) { require(token == expected.at(tokens++)); },
                 .should_stop = [&] { return tokens > 0 && Clock::now() > deadline; }});
    return tokens;
  };
}

/// Calls of a few milliseconds, each of which checks a sample against libsecp256k1.
Workload public_keys() {
  static constexpr std::int64_t kRows = 8192;
  constexpr std::int64_t kPointSize = ec::point_size(ec::Format::compressed);
  using Bytes = std::vector<std::uint8_t>;
  Bytes scalars(kRows * ec::kScalarSize);
  std::ranges::generate(scalars, std::mt19937(std::random_device{}()));
  return [scalars, table = ec::KeyTable(Device::cpu(), kRows), keys = Bytes(kRows * kPointSize),
          status = Bytes(kRows)](Clock::time_point /*deadline*/) mutable {
    ec::public_keys({scalars.data(), DType::uint8, {kRows, ec::kScalarSize}},
                    {keys.data(), DType::uint8, {kRows, kPointSize}},
                    {status.data(), DType::uint8, {kRows}}, {.table = &table});
    require(std::ranges::count(status, 0) == kRows);
    return kRows;
  };
}

/// An operator in turns with an OpenMP loop of the application's, as between PyTorch's operators.
Workload between_openmp_loops() {
  static constexpr std::int64_t kCount = 1 << 20;
  return [x = std::vector<float>(kCount), out = std::vector<float>(kCount),
          turn = std::int64_t{0}](Clock::time_point /*deadline*/) mutable {
    ++turn;
#pragma omp parallel for
    for (std::int64_t i = 0; i < kCount; ++i) x[i] = static_cast<float>((i + turn) & 7);
    nn::silu({x.data(), DType::float32, {kCount}}, {out.data(), DType::float32, {kCount}});
    const std::int64_t probe = turn * 65537 % kCount;
    require(std::abs(out[probe] - x[probe] / (1 + std::exp(-x[probe]))) < 1e-5F);
    return std::int64_t{1};
  };
}

double items_a_second(const Workload& workload, std::chrono::duration<double> length) {
  const auto start = Clock::now();
  const auto deadline = start + std::chrono::duration_cast<Clock::duration>(length);
  std::int64_t items = 0;
  while (Clock::now() < deadline) items += workload(deadline);
  return static_cast<double>(items) / std::chrono::duration<double>(Clock::now() - start).count();
}

void answer_requests(const char* folder) {
  const std::map<std::string, Workload> workloads{
      {"decode", decode(folder)}, {"keys", public_keys()}, {"openmp", between_openmp_loops()}};
  std::string name;
  for (double seconds = 0; std::cin >> name >> seconds;) {
    // Reading std::cin flushes this.
    std::cout << items_a_second(workloads.at(name), std::chrono::duration<double>(seconds)) << '\n';
  }
}

}  // namespace
}  // namespace griffin::bench

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: shared_cores_worker MODEL_FOLDER");
  griffin::bench::answer_requests(argv[1]);
} catch (const std::exception& fault) {
  std::cerr << fault.what() << '\n';
  return 1;
}
