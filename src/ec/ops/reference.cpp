#include "ec/ops/reference.h"

#include <secp256k1.h>
#include <secp256k1_ecdh.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/secret.h"
#include "ec/math/encoding.h"

namespace griffin::ec::reference {
namespace {

constexpr std::int64_t kCoordinateSize = 32;
constexpr std::int64_t kLeastShare = 8;

/// Room for a point in any format.
using Encoded = std::array<std::uint8_t, point_size(Format::uncompressed)>;

using Context = std::unique_ptr<secp256k1_context, void (*)(secp256k1_context*)>;

/// The seed blinds the multiplications by G.
Context make_randomized_context() {
  Context context(secp256k1_context_create(SECP256K1_CONTEXT_NONE), secp256k1_context_destroy);
  std::array<std::uint32_t, 8> seed{};
  std::random_device entropy;
  std::generate(seed.begin(), seed.end(), std::ref(entropy));
  const int done =
      secp256k1_context_randomize(context.get(), reinterpret_cast<std::uint8_t*>(seed.data()));
  core::wipe(seed.data(), sizeof(seed));
  if (done == 0) {
    core::fail(ErrorCode::check_failed, "libsecp256k1", "its context could not be randomised");
  }
  return context;
}

const secp256k1_context* context() {
  static const Context shared = make_randomized_context();
  return shared.get();
}

bool parse(const std::uint8_t* bytes, Format format, secp256k1_pubkey& point) {
  // libsecp256k1 also takes the "hybrid" prefixes 6 and 7.
  if (format == Format::uncompressed && bytes[0] != kUncompressedPrefix) return false;
  Encoded prefixed{kEvenPrefix};
  const int skipped = format == Format::xonly ? 1 : 0;
  std::copy_n(bytes, point_size(format), prefixed.begin() + skipped);
  return secp256k1_ec_pubkey_parse(context(), &point, prefixed.data(),
                                   point_size(format) + skipped) != 0;
}

/// It has the signature of an ECDH hash function.
int copy_point(std::uint8_t* uncompressed, const std::uint8_t* x, const std::uint8_t* y,
               void* /*data*/) {
  uncompressed[0] = kUncompressedPrefix;
  std::copy_n(y, kCoordinateSize, std::copy_n(x, kCoordinateSize, uncompressed + 1));
  return 1;
}

Status compute_uncompressed(const Multiplication& job, std::int64_t row, Encoded& result) {
  const std::uint8_t* scalar = job.scalars[row];
  secp256k1_pubkey given;
  if (job.form != Form::fixed_base && !parse(job.points[row], job.point_format, given)) {
    return Status::invalid_point;
  }
  if (job.form == Form::variable_base) {
    const int valid = secp256k1_ecdh(context(), result.data(), &given, scalar, copy_point, nullptr);
    return valid != 0 ? Status::ok : Status::invalid_scalar;
  }

  secp256k1_pubkey sum;
  if (secp256k1_ec_pubkey_create(context(), &sum, scalar) == 0) {
    const bool zero = std::count(scalar, scalar + kScalarSize, 0) == kScalarSize;
    if (job.form == Form::fixed_base || !zero) return Status::invalid_scalar;
    sum = given;
  } else if (job.form == Form::fixed_base_add) {
    const secp256k1_pubkey product = sum;
    const std::array<const secp256k1_pubkey*, 2> terms{&given, &product};
    if (secp256k1_ec_pubkey_combine(context(), &sum, terms.data(), terms.size()) == 0) {
      return Status::infinity;
    }
  }
  std::size_t size = result.size();
  secp256k1_ec_pubkey_serialize(context(), result.data(), &size, &sum, SECP256K1_EC_UNCOMPRESSED);
  return Status::ok;
}

Status compute(const Multiplication& job, std::int64_t row, std::uint8_t* out) {
  Encoded result{};
  const Status status = compute_uncompressed(job, row, result);
  // No branch on the parity: the product of a multiply is a shared secret.
  if (job.out_format == Format::compressed) result[0] = kEvenPrefix | (result.back() & 1);
  if (status != Status::ok) result = {};
  std::copy_n(result.begin() + (job.out_format == Format::xonly ? 1 : 0),
              point_size(job.out_format), out);
  return status;
}

}  // namespace

void multiply(const Multiplication& job) {
  for (std::int64_t row = 0; row < job.rows; ++row) {
    job.status[row] = compute(job, row, job.out_row(row));
  }
}

void for_each_row(core::Range rows, const std::function<void(std::int64_t)>& visit) {
  const int workers = core::workers_for(rows.size(), kLeastShare, core::cpu_threads());
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(rows.size(), workers, worker);
    // libsecp256k1 leaves copies of the scalar in its frames.
    core::with_wiped_stack([&] {
      for (std::int64_t i = share.begin; i < share.end; ++i) {
        core::check_interrupt();
        visit(rows.begin + i);
      }
    });
  });
}

}  // namespace griffin::ec::reference
