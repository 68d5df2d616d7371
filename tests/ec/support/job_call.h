/// Running a whole job through the public API, by any route.
#pragma once

#include <deque>
#include <set>

#include "ec/support/call.h"
#include "testing/ec/cases.h"

namespace griffin::test {

using secp::Column;

Bytes random_bytes(std::int64_t size, int seed);

/// Offsets of groups with those sizes.
Column offsets_of(const std::vector<std::int64_t>& sizes);

/// Operands between guards. Bytes start at odd addresses.
class PlacedOperands {
 public:
  explicit PlacedOperands(const Route& route) : route_(route) {}

  TensorView place(const Column& column);
  TensorView poisoned(const Dims& shape);
  [[nodiscard]] Bytes read(std::size_t index) const { return placed_[index].read(); }

 private:
  const Route& route_;
  std::deque<Operand> placed_;
};

class JobCall {
 public:
  /// `job` must outlive the call. Verification is off, so that it hides no wrong row.
  JobCall(const secp::Case& job, const Route& route);

  void run() { job_.run(operands); }

  /// Compares every row with libsecp256k1's, and returns the statuses that occurred. Rows may
  /// repeat after a `period`.
  std::set<ec::Status> check(std::int64_t period = 0);

  [[nodiscard]] Bytes statuses() const {
    return placed_.read(job_.inputs.size() + job_.widths.size() - 1);
  }

  secp::Operands operands;

 private:
  const secp::Case& job_;
  PlacedOperands placed_;
};

class JobTest : public RouteTest {
 protected:
  /// Runs and checks it. On the host the library's own oracle must agree too.
  static std::set<ec::Status> check_job(const secp::Case& job);
};

/// Transactions to scan, and a wallet.
struct Ledger {
  explicit Ledger(std::vector<std::uint32_t> labels, int seed = 1);

  /// Starts a transaction with a random tweak.
  void open();
  void add_output(const Bytes& output);
  void add_stranger();
  void pay(std::uint32_t k, std::int64_t label = ec::kNoLabel);

  /// By libsecp256k1, in the order of the outputs.
  [[nodiscard]] std::vector<secp::Payment> expected(Bytes* statuses = nullptr) const;

  [[nodiscard]] secp::View last_tweak() const { return secp::View(tweaks).last(33); }

  secp::Wallet wallet;
  Bytes tweaks;
  Bytes outputs;
  std::vector<std::int64_t> offsets{0};
};

class ScanCall {
 public:
  ScanCall(const Ledger& ledger, const Route& route);

  ec::Payments run(StreamView stream = {});
  [[nodiscard]] Bytes statuses() const { return placed_.read(3); }

 private:
  PlacedOperands placed_;

 public:
  ec::Options options;
  TensorView tweaks, outputs, offsets, status, scan_key, spend_key;
  std::vector<std::uint32_t> labels;
};

}  // namespace griffin::test

#define GRIFFIN_ON_JOB_ROUTES(suite) \
  GRIFFIN_ON_ROUTES(suite, kCpu, kCpuPortable, kCpuTwin, kCuda, kCudaPageable)
