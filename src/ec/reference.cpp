#include "ec/reference.h"

#include <secp256k1.h>
#include <secp256k1_ecdh.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/secret.h"
#include "ec/math/encoding.h"

namespace griffin::ec::reference {
namespace {

constexpr std::int64_t kCoordinateSize = 32;
constexpr std::int64_t kLeastShare = 8;

/// One row in this many is sampled, which costs the CPU's own kernels about 1%...
constexpr std::int64_t kRowsPerSample = 2048;
/// ...up to this many a chunk, which take a fraction of the time that a GPU needs for it.
constexpr std::int64_t kMostSamples = 4;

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
  if (done == 0) core::fail("libsecp256k1", "its context could not be randomised");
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

Status compute_uncompressed(const Job& job, std::int64_t row, Encoded& result) {
  const std::uint8_t* scalar = job.scalars[row];
  secp256k1_pubkey given;
  if (job.operation != Operation::public_keys && !parse(job.points[row], job.point_format, given)) {
    return Status::invalid_point;
  }
  if (job.operation == Operation::multiply) {
    const int valid = secp256k1_ecdh(context(), result.data(), &given, scalar, copy_point, nullptr);
    return valid != 0 ? Status::ok : Status::invalid_scalar;
  }

  secp256k1_pubkey sum;
  if (secp256k1_ec_pubkey_create(context(), &sum, scalar) == 0) {
    const bool zero = std::count(scalar, scalar + kScalarSize, 0) == kScalarSize;
    if (job.operation == Operation::public_keys || !zero) return Status::invalid_scalar;
    sum = given;
  } else if (job.operation == Operation::tweak_add) {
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

Status compute(const Job& job, std::int64_t row, std::uint8_t* out) {
  Encoded result{};
  const Status status = compute_uncompressed(job, row, result);
  // No branch on the parity: the product of a multiply is a shared secret.
  if (job.out_format == Format::compressed) result[0] = kEvenPrefix | (result.back() & 1);
  if (status != Status::ok) result = {};
  std::copy_n(result.begin() + (job.out_format == Format::xonly ? 1 : 0),
              point_size(job.out_format), out);
  return status;
}

void verify_row(const Job& job, std::int64_t row) {
  Encoded expected{};
  const bool same = compute(job, row, expected.data()) == job.status[row] &&
                    std::equal(job.out_row(row), job.out_row(row + 1), expected.begin());
  if (same) return;
  core::fail(name_of(job.operation),
             "verification failed: the row at index {} differs from libsecp256k1's. Trust no "
             "result of this call",
             row);
}

template <class Visit>
void for_each_row(core::Range range, Visit visit) {
  const int workers = core::workers_for(range.size(), kLeastShare, core::cpu_threads());
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(range.size(), workers, worker);
    // libsecp256k1 leaves copies of the scalar in its frames.
    core::with_wiped_stack([&] {
      for (std::int64_t i = share.begin; i < share.end; ++i) visit(range.begin + i);
    });
  });
}

}  // namespace

void run(const Job& job) {
  for_each_row({0, job.rows},
               [&](std::int64_t row) { job.status[row] = compute(job, row, job.out_row(row)); });
}

std::int64_t verify(const Job& job, core::Range chunk, Verify mode) {
  if (mode == Verify::none || chunk.size() == 0) return 0;
  if (mode == Verify::all) {
    for_each_row(chunk, [&](std::int64_t row) { verify_row(job, row); });
    return chunk.size();
  }
  thread_local std::mt19937_64 random{std::random_device{}()};
  const std::int64_t samples = std::min(core::ceil_div(chunk.size(), kRowsPerSample), kMostSamples);
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const core::Range share = core::share_of(chunk.size(), samples, sample);
    const std::int64_t row =
        chunk.begin + std::uniform_int_distribution(share.begin, share.end - 1)(random);
    for_each_row({row, row + 1}, [&](std::int64_t) { verify_row(job, row); });
  }
  return samples;
}

}  // namespace griffin::ec::reference
