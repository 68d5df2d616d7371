/// libsecp256k1 as the peer, by the fastest function it has for each operation.
#pragma once

#include <secp256k1.h>

#include <memory>
#include <vector>

#include "bench/benchmark.h"
#include "bench/ec/workload.h"

namespace griffin::bench {

class Peer {
 public:
  /// Takes enough rows of that kind to keep the CPU's threads busy for some tens of milliseconds.
  explicit Peer(Shape shape);

  /// From bytes to bytes, as Griffin is timed.
  void run();

  /// Only the arithmetic of multiply or tweak_add, on points that were parsed beforehand.
  void run_without_encoding();

  /// The figure for `run`, once its results have been verified.
  Figure figure(double seconds);
  [[nodiscard]] Figure figure_without_encoding(double seconds) const;

 private:
  [[nodiscard]] secp256k1_pubkey parse(std::int64_t row) const;
  void apply(std::int64_t row, secp256k1_pubkey& point) const;

  Workload workload_;
  ec::Multiplication job_;
  std::unique_ptr<secp256k1_context, void (*)(secp256k1_context*)> context_;
  std::vector<secp256k1_pubkey> parsed_;
};

/// Times a Peer by itself, for a case that does not compete with it for the CPU.
Figure time_peer(const Shape& shape);

}  // namespace griffin::bench
