#include "bench/ec/peer.h"

#include <secp256k1_ecdh.h>

#include <algorithm>

#include "bench/ec/measure.h"
#include "core/cpu.h"
#include "core/fail.h"

namespace griffin::bench {
namespace {

constexpr std::int64_t kRowsPerThread = 1024;

Shape sized_for_peer(Shape shape) {
  shape.rows = kRowsPerThread * core::cpu_threads();
  return shape;
}

template <class Visit>
void for_each_row(std::int64_t rows, Visit visit) {
  const int workers = core::cpu_threads();
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(rows, workers, worker);
    for (std::int64_t row = share.begin; row < share.end; ++row) visit(row);
  });
}

void require(int success) {
  if (success == 0) core::fail("bench", "libsecp256k1 refused a row");
}

/// Its only k·P in constant time.
bool takes_ecdh(const Shape& shape) {
  return shape.constant_time && shape.operation == &ec::kMultiply;
}

int compress(std::uint8_t* out, const std::uint8_t* x, const std::uint8_t* y, void* /*data*/) {
  out[0] = SECP256K1_TAG_PUBKEY_EVEN | (y[31] & 1);
  std::copy_n(x, 32, out + 1);
  return 1;
}

std::string name_of_peer(const Shape& shape) {
  if (takes_ecdh(shape)) return "libsecp256k1 ecdh";
  const ec::Operation* const operation = shape.operation;
  return fmt::format("libsecp256k1 pubkey_{}", operation == &ec::kPublicKeys ? "create"
                                               : operation == &ec::kMultiply ? "tweak_mul"
                                                                             : "tweak_add");
}

}  // namespace

Peer::Peer(Shape shape)
    : workload_(sized_for_peer(shape), Device::cpu()),
      job_(workload_.job()),
      context_(secp256k1_context_create(SECP256K1_CONTEXT_NONE), secp256k1_context_destroy) {
  if (workload_.shape().operation == &ec::kPublicKeys) return;
  parsed_.resize(job_.rows);
  for_each_row(job_.rows, [this](std::int64_t row) { parsed_[row] = parse(row); });
}

secp256k1_pubkey Peer::parse(std::int64_t row) const {
  secp256k1_pubkey point;
  require(secp256k1_ec_pubkey_parse(context_.get(), &point, job_.points[row],
                                    ec::point_size(job_.point_format)));
  return point;
}

void Peer::apply(std::int64_t row, secp256k1_pubkey& point) const {
  const auto function = job_.form == ec::Form::fixed_base      ? secp256k1_ec_pubkey_create
                        : job_.form == ec::Form::variable_base ? secp256k1_ec_pubkey_tweak_mul
                                                               : secp256k1_ec_pubkey_tweak_add;
  require(function(context_.get(), &point, job_.scalars[row]));
}

void Peer::run() {
  for_each_row(job_.rows, [this](std::int64_t row) {
    secp256k1_pubkey point;
    if (!parsed_.empty()) point = job_.points.is_shared() ? parsed_[0] : parse(row);
    job_.status[row] = ec::Status::ok;
    if (takes_ecdh(workload_.shape())) {
      return require(secp256k1_ecdh(context_.get(), job_.out_row(row), &point, job_.scalars[row],
                                    compress, nullptr));
    }
    apply(row, point);
    std::size_t size = ec::point_size(job_.out_format);
    secp256k1_ec_pubkey_serialize(context_.get(), job_.out_row(row), &size, &point,
                                  SECP256K1_EC_COMPRESSED);
  });
}

void Peer::run_without_encoding() {
  for_each_row(job_.rows, [this](std::int64_t row) {
    secp256k1_pubkey point = parsed_[row];
    apply(row, point);
  });
}

Figure Peer::figure(double seconds) {
  workload_.verify();
  return {fmt::format("{}, {}", name_of_peer(workload_.shape()), describe_threads()),
          millions_a_second(job_.rows, seconds)};
}

Figure Peer::figure_without_encoding(double seconds) const {
  return {name_of_peer(workload_.shape()) + ", neither parsing nor serialising",
          millions_a_second(job_.rows, seconds)};
}

Figure time_peer(const Shape& shape) {
  Peer peer(shape);
  return peer.figure(
      time_alone(Device::cpu(), [&](StreamView /*unused*/) { peer.run(); }, {.rounds = 3}));
}

}  // namespace griffin::bench
