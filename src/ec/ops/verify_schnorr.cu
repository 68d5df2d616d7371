// BIP 340: with e = hash_challenge(r ‖ P ‖ message), R = s·G - e·P must have an even y, and r for
// x.
#include <secp256k1_schnorrsig.h>

#include "ec/math/mod_n.h"
#include "ec/math/sha2.h"
#include "ec/ops/double_product.h"
#include "ec/ops/even_keys.h"
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"
#include "griffin/ec/signatures.h"

namespace griffin::ec {
namespace {

constexpr std::int64_t kHalf = kSignatureSize / 2;

/// Of one length, or with offsets of any.
struct Messages {
  InputColumn column;
  std::int64_t size;
  Groups groups;

  GRIFFIN_HOST_DEVICE ByteSpan operator[](std::int64_t row) const {
    if (groups.offsets == nullptr) return {column[row], size};
    return {groups[groups.of(row).begin], groups.of(row).size()};
  }
};

GRIFFIN_HOST_DEVICE Status form_of(const std::uint8_t* signature) {
  const bool in_range = is_less(load_big_endian(signature), field_prime()) &&
                        is_valid_tweak(load_big_endian(signature + kHalf));
  return in_range ? Status::ok : Status::invalid_signature;
}

struct HashChallenges {
  TaggedHash hash;
  InputColumn xs;
  Messages messages;
  InputColumn signatures;
  std::uint8_t* a;
  std::uint8_t* b;
  Status* status;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    // The multiplication would refuse e = 0, but finding one means inverting SHA-256.
    const Uint256 e =
        mod_n::reduce(hash({signatures[row], kHalf}, {xs[row], kHalf}, messages[row]));
    const bool has_message = messages.groups.offsets == nullptr || messages.groups.is_valid(row);
    status[row] = has_message ? form_of(signatures[row]) : Status::invalid_offsets;
    store_big_endian(a + row * kScalarSize, mod_n::negate(e));
    store_big_endian(b + row * kScalarSize, load_big_endian(signatures[row] + kHalf));
  }
};

struct CompareNonces {
  InputColumn signatures;
  Multiplication sums;
  Status* status;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    const std::uint8_t* const nonce = sums.out_row(row);
    status[row] = verdict_of(status[row], sums.status[row],
                             nonce[0] == kEvenPrefix && is_equal(load_big_endian(nonce + 1),
                                                                 load_big_endian(signatures[row])));
  }
};

struct VerifySchnorr {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "verify_schnorr";
  /// The messages come as `messages`, or else as `bytes` and `offsets`.
  enum Index : std::uint8_t { keys, messages, bytes, offsets, signatures, status };
  static constexpr std::array kColumns = DoubleProduct::after(
      std::array{ColumnSpec{"keys", Type::point, Role::broadcast},
                 ColumnSpec{"messages", Type::message, Role::broadcast},
                 ColumnSpec{"messages", Type::bytes, Role::groups, !kSecret, 1},
                 ColumnSpec{"offsets", Type::offsets, Role::input},
                 ColumnSpec{"signatures", Type::bytes, Role::broadcast, !kSecret, kSignatureSize},
                 ColumnSpec{"status", Type::status, Role::output}});
  static constexpr std::array kForms = DoubleProduct::kForms;

  static Messages messages_of(const Job& job) {
    return {job.input(messages), job.list[messages].width, job.groups(bytes, offsets)};
  }

  static void steps(const Job& job, const Context& context) {
    static const TaggedHash hash("BIP0340/challenge");
    const DoubleProduct product(job);
    const Job& own = product.temporaries;
    run_row_step(context, job.rows,
                 HashChallenges{hash, x_of(job.input(keys), job.format(keys)), messages_of(job),
                                job.input(signatures), own.output(DoubleProduct::a),
                                own.output(DoubleProduct::b), job.statuses(status)});
    context.multiply(with_even_points(product.first(job.input(keys), job.format(keys)),
                                      own.output(DoubleProduct::points), context));
    context.multiply(product.second());
    run_row_step(context, job.rows,
                 CompareNonces{job.input(signatures), product.second(), job.statuses(status)});
  }

  static void oracle(const Job& job) {
    const reference::Encoded point = reference::even_point(job.input(keys).data, job.format(keys));
    const std::uint8_t* const signature = job.input(signatures).data;
    const ByteSpan message = messages_of(job)[0];
    secp256k1_xonly_pubkey key;
    Status& verdict = *job.statuses(status);
    if (secp256k1_xonly_pubkey_parse(reference::context(), &key, &point[1]) == 0) {
      verdict = Status::invalid_point;
    } else if (secp256k1_schnorrsig_verify(reference::context(), signature, message.data,
                                           message.size, &key) != 0) {
      verdict = Status::ok;
    } else {
      verdict = verdict_of(form_of(signature), Status::ok, false);
    }
  }
};

}  // namespace

constinit const Operation kVerifySchnorr = make_operation<VerifySchnorr>();

}  // namespace griffin::ec
