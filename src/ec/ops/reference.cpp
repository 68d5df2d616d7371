#include "ec/ops/reference.h"

#include <secp256k1_ecdh.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/cpu.h"
#include "core/interrupt.h"
#include "core/secret.h"
#include "ec/math/encoding.h"
#include "ec/math/field32.h"

namespace griffin::ec::reference {
namespace {

constexpr std::int64_t kCoordinateSize = 32;
constexpr std::int64_t kLeastShare = 8;

/// It has the signature of an ECDH hash function.
int copy_point(std::uint8_t* uncompressed, const std::uint8_t* x, const std::uint8_t* y,
               void* /*data*/) {
  uncompressed[0] = kUncompressedPrefix;
  std::copy_n(y, kCoordinateSize, std::copy_n(x, kCoordinateSize, uncompressed + 1));
  return 1;
}

using Field = Field32<Timing::constant>;

Affine<Field> point_of(const Encoded& uncompressed) {
  return {Field::from(load_big_endian(&uncompressed[1])),
          Field::from(load_big_endian(&uncompressed[1 + kCoordinateSize]))};
}

Encoded encoding_of(const secp256k1_pubkey& public_point) {
  Encoded bytes{};
  std::size_t size = bytes.size();
  secp256k1_ec_pubkey_serialize(context(), bytes.data(), &size, &public_point,
                                SECP256K1_EC_UNCOMPRESSED);
  return bytes;
}

const secp256k1_pubkey& generator_key() {
  static const secp256k1_pubkey key = [] {
    Encoded bytes{};
    encode_point(generator<Field>(), Format::uncompressed, bytes.data());
    secp256k1_pubkey parsed;
    parse(bytes.data(), Format::uncompressed, parsed);
    return parsed;
  }();
  return key;
}

/// Every product is by ECDH. It alone gives a point's bytes in constant time: `pubkey_create` gives
/// an opaque point, whose serialising does not.
Status compute_uncompressed(const Multiplication& job, std::int64_t row, Encoded& result) {
  const std::uint8_t* scalar = job.scalars[row];
  secp256k1_pubkey given;
  if (job.form != Form::fixed_base && !parse(job.points[row], job.point_format, given)) {
    return Status::invalid_point;
  }
  const secp256k1_pubkey& base = job.form == Form::variable_base ? given : generator_key();
  bool valid = secp256k1_ecdh(context(), result.data(), &base, scalar, copy_point, nullptr) != 0;
  bool infinite = false;
  if (job.form == Form::fixed_base_add) {
    const bool zero = is_zero(load_big_endian(scalar));
    valid = either(valid, zero);
    infinite = add_given(given, zero, result);
  }
  return core::declassified(status_of(true, valid, infinite));
}

/// No branch on the parity: the product of a multiply is a shared secret.
void narrow(Status status, Encoded point, Format format, std::uint8_t* out) {
  if (format == Format::compressed) point[0] = kEvenPrefix | (point.back() & 1);
  if (status != Status::ok) point = {};
  std::copy_n(point.begin() + (format == Format::xonly ? 1 : 0), point_size(format), out);
}

}  // namespace

// Randomising it would blind only the library's table of G, which no call here reads.
const secp256k1_context* context() {
  static const secp256k1_context* const shared = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
  return shared;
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

Encoded even_point(const std::uint8_t* bytes, Format format) {
  secp256k1_pubkey point;
  if (!parse(bytes, format, point)) return {};
  parse(bytes + (format == Format::xonly ? 0 : 1), Format::xonly, point);
  return encoding_of(point);
}

Status write(Status status, const secp256k1_pubkey& point, Format format, std::uint8_t* out) {
  narrow(status, status == Status::ok ? encoding_of(point) : Encoded{}, format, out);
  return status;
}

// libsecp256k1 promises constant time for no addition, so this is the textbook's, by the slope of
// the chord or the tangent. The kernels end on another formula.
bool add_given(const secp256k1_pubkey& given, bool alone, Encoded& sum) {
  const Affine<Field> a = point_of(encoding_of(given));
  const Affine<Field> b = point_of(sum);
  const bool same_x = is_zero(a.x - b.x);
  const Field xx = square(a.x);
  const Field slope =
      select(same_x, xx + xx + xx, b.y - a.y) * invert(select(same_x, a.y + a.y, b.x - a.x));
  encode_point(select(alone, a, add_along(slope, a, a.x + b.x)), Format::uncompressed, sum.data());
  return both(!alone, both(same_x, is_zero(a.y + b.y)));
}

Digest tagged_hash(std::string_view tag, std::initializer_list<ByteSpan> parts) {
  std::array<std::uint8_t, 128> message{};
  std::uint8_t* end = message.data();
  for (const ByteSpan part : parts) end = std::copy_n(part.data, part.size, end);
  Digest digest;
  [[maybe_unused]] const int always_one = secp256k1_tagged_sha256(
      context(), digest.data(), reinterpret_cast<const std::uint8_t*>(tag.data()), tag.size(),
      message.data(), end - message.data());
  return digest;
}

void sum(const Summation& job) {
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const core::Range group =
        job.points.offsets != nullptr ? job.points.of(row) : core::Range{row, row + 1};
    std::vector<secp256k1_pubkey> points(group.size());
    std::vector<const secp256k1_pubkey*> terms;
    for (std::int64_t index = group.begin; secp256k1_pubkey & point : points) {
      if (parse(job.points[index++], job.point_format, point)) terms.push_back(&point);
    }
    secp256k1_pubkey total;
    Status status = terms.size() < points.size() ? Status::invalid_point : Status::infinity;
    if (status == Status::infinity && !terms.empty() &&
        secp256k1_ec_pubkey_combine(context(), &total, terms.data(), terms.size()) != 0) {
      status = Status::ok;
    }
    job.status[row] =
        write(status, total, job.out_format, job.out + row * point_size(job.out_format));
  }
}

void multiply(const Multiplication& job) {
  for (std::int64_t row = 0; row < job.rows; ++row) {
    Encoded result{};
    job.status[row] = compute_uncompressed(job, row, result);
    narrow(job.status[row], result, job.out_format, job.out_row(row));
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
