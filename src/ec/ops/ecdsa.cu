// ECDSA (SEC 1, 4.1.4 and 4.1.6), for a digest z. Verifying: (r/s)·P + (z/s)·G must have an x of r
// modulo n. Recovering: the key is (s/r)·R - (z/r)·G, where R is the point that r and the recovery
// id spell. Runs of rows share the inversion modulo n, by Montgomery's trick.
#include <secp256k1_recovery.h>

#include "ec/math/mod_n.h"
#include "ec/ops/double_product.h"
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"
#include "ec/ops/row_step.h"
#include "griffin/ec/signatures.h"

namespace griffin::ec {
namespace {

enum class Purpose : std::uint8_t { verify, verify_any_s, recover };

constexpr std::int64_t kDigestSize = 32;

/// Enough to make the inversion cheap, and few enough that a GPU's threads all have a run.
constexpr std::int64_t kRunRows = 16;

struct Signature {
  Uint256 r, s;

  GRIFFIN_HOST_DEVICE explicit Signature(const std::uint8_t* bytes)
      : r(load_big_endian(bytes)), s(load_big_endian(bytes + kScalarSize)) {}

  [[nodiscard]] GRIFFIN_HOST_DEVICE Status form(Purpose purpose) const {
    if (!is_valid_key(r) || !is_valid_key(s)) return Status::invalid_signature;
    return purpose == Purpose::verify && mod_n::is_high(s) ? Status::high_s : Status::ok;
  }
};

/// Finds the a and b of a run of rows. A signature out of range gets some that are valid.
struct DivideSignatures {
  Purpose purpose;
  std::int64_t rows;
  InputColumn digests;
  InputColumn signatures;
  std::uint8_t* a;
  std::uint8_t* b;

  /// The numerator of a, and the denominator of both.
  [[nodiscard]] GRIFFIN_HOST_DEVICE std::array<Uint256, 2> fraction(std::int64_t row) const {
    const Signature signature(signatures[row]);
    const bool valid = signature.form(Purpose::verify_any_s) == Status::ok;
    const bool swapped = purpose == Purpose::recover;
    return {select(valid, select(swapped, signature.s, signature.r), {1}),
            select(valid, select(swapped, signature.r, signature.s), {1})};
  }

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t run) const {
    const std::int64_t first = run * kRunRows;
    const std::int64_t end = first + kRunRows < rows ? first + kRunRows : rows;
    Uint256 product{1};
    GRIFFIN_NO_UNROLL
    for (std::int64_t row = first; row < end; ++row) {
      store_big_endian(a + row * kScalarSize, product);  // The prefix waits in a's place.
      product = mod_n::multiply(product, fraction(row)[1]);
    }
    Uint256 inverse = mod_n::invert_variable_time(product);
    GRIFFIN_NO_UNROLL
    for (std::int64_t row = end - 1; row >= first; --row) {
      const std::array<Uint256, 2> parts = fraction(row);
      const Uint256 own = mod_n::multiply(inverse, load_big_endian(a + row * kScalarSize));
      inverse = mod_n::multiply(inverse, parts[1]);
      store_big_endian(a + row * kScalarSize, mod_n::multiply(parts[0], own));
      const Uint256 quotient = mod_n::multiply(load_big_endian(digests[row]), own);
      store_big_endian(b + row * kScalarSize,
                       select(purpose == Purpose::recover, mod_n::negate(quotient), quotient));
    }
  }
};

void divide(Purpose purpose, InputColumn digests, InputColumn signatures, const Job& temporaries,
            const Context& context) {
  run_row_step(
      context, core::ceil_div(temporaries.rows, kRunRows),
      DivideSignatures{purpose, temporaries.rows, digests, signatures,
                       temporaries.output(DoubleProduct::a), temporaries.output(DoubleProduct::b)},
      /*least_share=*/16);
}

/// Gives the prefix 04 to hybrid keys, whose 06 or 07 must tell the parity of y.
struct AcceptHybridKeys {
  InputColumn keys;
  std::uint8_t* out;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    const std::uint8_t* const key = keys[row];
    std::uint8_t* const plain = out + row * point_size(Format::uncompressed);
    plain[0] = key[0] == 6 + (key[64] & 1) ? kUncompressedPrefix : key[0];
    store_big_endian(plain + 1, load_big_endian(key + 1));
    store_big_endian(plain + 1 + sizeof(Uint256), load_big_endian(key + 1 + sizeof(Uint256)));
  }
};

struct CompareResidues {
  Purpose purpose;
  InputColumn signatures;
  Multiplication sums;
  Status* status;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    const Signature signature(signatures[row]);
    const Uint256 x = mod_n::reduce(load_big_endian(sums.out_row(row) + 1));
    status[row] = verdict_of(signature.form(purpose), sums.status[row], is_equal(x, signature.r));
  }
};

template <Purpose kPurpose>
struct VerifyEcdsa {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "verify_ecdsa";
  enum Index : std::uint8_t { keys, digests, signatures, status };
  static constexpr std::array kColumns = DoubleProduct::after(
      std::array{ColumnSpec{"keys", Type::point, Role::broadcast},
                 ColumnSpec{"digests", Type::bytes, Role::broadcast, !kSecret, kDigestSize},
                 ColumnSpec{"signatures", Type::bytes, Role::broadcast, !kSecret, kSignatureSize},
                 ColumnSpec{"status", Type::status, Role::output}});
  static constexpr std::array kForms = DoubleProduct::kForms;

  static void steps(const Job& job, const Context& context) {
    const DoubleProduct product(job);
    divide(kPurpose, job.input(digests), job.input(signatures), product.temporaries, context);
    InputColumn points = job.input(keys);
    if (job.format(keys) == Format::uncompressed) {
      std::uint8_t* const room = product.temporaries.output(DoubleProduct::points);
      run_row_step(context, points.is_shared() ? 1 : job.rows, AcceptHybridKeys{points, room});
      points.data = room;
    }
    context.multiply(product.first(points, job.format(keys)));
    context.multiply(product.second());
    run_row_step(
        context, job.rows,
        CompareResidues{kPurpose, job.input(signatures), product.second(), job.statuses(status)});
  }

  static void oracle(const Job& job) {
    const secp256k1_context* const context = reference::context();
    secp256k1_pubkey key;
    const bool has_key = job.format(keys) == Format::xonly
                             ? reference::parse(job.input(keys).data, Format::xonly, key)
                             : secp256k1_ec_pubkey_parse(context, &key, job.input(keys).data,
                                                         job.list[keys].width) != 0;
    secp256k1_ecdsa_signature signature;
    secp256k1_ecdsa_signature_parse_compact(context, &signature, job.input(signatures).data);
    if (kPurpose == Purpose::verify_any_s) {
      secp256k1_ecdsa_signature_normalize(context, &signature, &signature);
    }
    const bool valid =
        has_key && secp256k1_ecdsa_verify(context, &signature, job.input(digests).data, &key) != 0;
    *job.statuses(status) = valid ? Status::ok
                                  : verdict_of(Signature(job.input(signatures).data).form(kPurpose),
                                               has_key ? Status::ok : Status::invalid_point, false);
  }
};

/// Spells R, compressed. Bit 1 of the recovery id adds n to its x, and bit 0 is its y's parity. A
/// signature out of range gets a prefix that no point has.
struct SpellNonces {
  InputColumn signatures;
  std::uint8_t* out;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    const Signature signature(signatures[row]);
    const std::uint8_t id = signatures[row][kSignatureSize];
    Uint256 x = signature.r;
    const bool overflows = add_to(x, select((id & 2) != 0, group_order(), {})) != 0;
    const bool valid = signature.form(Purpose::recover) == Status::ok && id < 4 && !overflows;
    std::uint8_t* const nonce = out + row * point_size(Format::compressed);
    nonce[0] = valid ? kEvenPrefix | (id & 1) : 0;
    store_big_endian(nonce + 1, x);
  }
};

struct BlameSignatures {
  Status* status;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    if (status[row] == Status::invalid_point) status[row] = Status::invalid_signature;
  }
};

struct Recover {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "recover";
  enum Index : std::uint8_t { digests, signatures, out, status };
  static constexpr std::array kColumns = DoubleProduct::after(std::array{
      ColumnSpec{"digests", Type::bytes, Role::broadcast, !kSecret, kDigestSize},
      ColumnSpec{"signatures", Type::bytes, Role::broadcast, !kSecret, kRecoverableSignatureSize},
      ColumnSpec{"out", Type::point, Role::output},
      ColumnSpec{"status", Type::status, Role::output}});
  static constexpr std::array kForms = DoubleProduct::kForms;

  static void steps(const Job& job, const Context& context) {
    const DoubleProduct product(job);
    divide(Purpose::recover, job.input(digests), job.input(signatures), product.temporaries,
           context);
    std::uint8_t* const nonces = product.temporaries.output(DoubleProduct::points);
    run_row_step(context, job.rows, SpellNonces{job.input(signatures), nonces});
    context.multiply(product.first({nonces, point_size(Format::compressed)}, Format::compressed));
    Multiplication keys = product.second();
    keys.out_format = job.format(out);
    keys.out = job.output(out);
    keys.status = job.statuses(status);
    context.multiply(keys);
    run_row_step(context, job.rows, BlameSignatures{keys.status});
  }

  static void oracle(const Job& job) {
    const secp256k1_context* const context = reference::context();
    const std::uint8_t* const bytes = job.input(signatures).data;
    const int id = bytes[kSignatureSize];
    secp256k1_ecdsa_recoverable_signature signature;
    secp256k1_pubkey key;
    Status verdict = Status::ok;
    if (id > 3 ||
        secp256k1_ecdsa_recoverable_signature_parse_compact(context, &signature, bytes, id) == 0 ||
        secp256k1_ecdsa_recover(context, &key, &signature, job.input(digests).data) == 0) {
      // It names no cause. If R is a point, only an infinite key is left.
      reference::Encoded nonce;
      SpellNonces{job.input(signatures), nonce.data()}(0);
      verdict = reference::parse(nonce.data(), Format::compressed, key) ? Status::infinity
                                                                        : Status::invalid_signature;
    }
    *job.statuses(status) = reference::write(verdict, key, job.format(out), job.output(out));
  }
};

}  // namespace

constinit const Operation kVerifyEcdsa = make_operation<VerifyEcdsa<Purpose::verify>>();
constinit const Operation kVerifyEcdsaOfAnyS = make_operation<VerifyEcdsa<Purpose::verify_any_s>>();
constinit const Operation kRecover = make_operation<Recover>();

}  // namespace griffin::ec
