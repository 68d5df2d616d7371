/// Verdicts and recovered keys against libsecp256k1's, on honest, damaged and crafted signatures.
#include "ec/support/job_call.h"

namespace griffin::test {
namespace {

using ec::Format;
using ec::Status;
using testing::UnorderedElementsAre;

Number number_of(secp::View bytes) {
  Number value;
  mpz_import(value.get_mpz_t(), bytes.size(), 1, 1, 0, 0, bytes.data());
  return value;
}

Number over(const Number& a, const Number& b) {
  Number inverse;
  mpz_invert(inverse.get_mpz_t(), b.get_mpz_t(), kN.get_mpz_t());
  return mod(a * inverse, kN);
}

const std::vector<Number>& edges() {
  static const std::vector<Number> values{0,  1,      kN / 2, kN / 2 + 1, kN - 1,
                                          kN, kN + 1, kP - 1, kP,         power_of_two(256) - 1};
  return values;
}

/// Rows of keys, messages and signatures.
struct Signed {
  void add(const Bytes& key, const Bytes& message, const Bytes& signature) {
    keys = std::move(keys) + key;
    messages = std::move(messages) + message;
    signatures = std::move(signatures) + signature;
  }

  /// An honest row; the same with a bit flipped in each part; and with r or s at each edge.
  void add_with_damage(const Bytes& key, const Bytes& message, const Bytes& signature, int seed) {
    const auto flipped = [seed](Bytes bytes, int size) {
      bytes[seed * 7 % size] ^= 1 << seed % 8;
      return bytes;
    };
    add(key, message, signature);
    add(flipped(key, static_cast<int>(key.size())), message, signature);
    add(key, flipped(message, 32), signature);
    add(key, message, flipped(signature, 64));
    for (const int half : {0, 32}) {
      Bytes edged = signature;
      std::ranges::copy(to_bytes({edges()[seed % edges().size()]}), edged.begin() + half);
      add(key, message, edged);
    }
  }

  void add_invalid_keys(Format format, const Bytes& message, const Bytes& signature) {
    const Column invalid(invalid_points(format), point_size(format));
    for (std::int64_t i = 0; i < invalid.shape[0]; ++i)
      add(secp::joined({invalid[i]}), message, signature);
  }

  Bytes keys, messages, signatures;
};

/// Recoverable signatures, with the key that each recovers to, if any, or else G.
Signed ecdsa_rows(Format format) {
  Signed rows;
  const auto add_crafted = [&](const Number& z, const Number& r, const Number& s, std::uint8_t id) {
    const Bytes signature = to_bytes({r, s}) + Bytes{id};
    const secp::Row key = secp::recover(to_bytes({z}), signature, format);
    rows.add(key.bytes.empty() ? points_of({1}, format) : key.bytes, to_bytes({z}), signature);
  };
  for (int seed = 0; seed < 10; ++seed) {
    const Bytes secret = random_bytes(32, seed);
    const Bytes digest = to_bytes({edges()[seed]});
    const Bytes signature = secp::sign_ecdsa(secret, digest);
    rows.add_with_damage(secp::public_key(secret, format), digest, signature, seed);
    const Number r = number_of(secp::View(signature).first(32));
    add_crafted(edges()[seed], r, kN - number_of(secp::View(signature).subspan(32, 32)), 0);
    add_crafted(seed, r, edges()[seed], 1);
  }
  // An x from n to p, whose r is small; and the largest r that can have one.
  for (std::uint8_t id = 0; id < 6; ++id) {
    for (int r = 1; r < 5; ++r) add_crafted(77, r, 12345, id);
    for (int less = 0; less < 3; ++less) add_crafted(77, kP - kN - less, 3, id);
  }
  // With R = k·G, these digests make the two products equal or opposite.
  const Number k = random_numbers(1, 5)[0];
  const Number r = number_of(points_of({k}, Format::xonly));
  for (const std::uint8_t id : {0, 1}) {
    for (const Number& z : {mod(9 * k, kN), mod(-9 * k, kN), over(9 * k, 2), over(-9 * k, 2)})
      add_crafted(z, r, 9, id);
    // (r/s)·P, where r/s is one of the scalars that leave the fast path.
    for (const Number& a : {Number(1), Number(2), Number(kN - 1), kLambda, Number(kLambda + 1)}) {
      add_crafted(5, r, over(r, a), id);
    }
  }
  rows.add(points_of({1}, format), to_bytes({kN - r}), to_bytes({r, 1}) + Bytes{0});  // It cancels.
  rows.add_invalid_keys(format, Bytes(32, 1), to_bytes({r, 1}) + Bytes{27});
  return rows;
}

Column without_ids(const Bytes& signatures) {
  Bytes plain;
  for (std::size_t i = 0; i < signatures.size(); ++i) {
    if (i % 65 < 64) plain.push_back(signatures[i]);
  }
  return {plain, 64};
}

using EcSignatures = JobTest;
GRIFFIN_ON_JOB_ROUTES(EcSignatures);

TEST_P(EcSignatures, SchnorrVerdictsForKeysInEveryFormat) {
  for (const Format format : kFormats) {
    Signed rows;
    for (int seed = 0; seed < 10; ++seed) {
      const Bytes secret = random_bytes(32, seed);
      const Bytes message = to_bytes({edges()[seed]});
      const Bytes key = secp::public_key(secret, format);
      const Bytes signature = secp::sign_schnorr(secret, message);
      rows.add_with_damage(key, message, signature, seed);
      rows.add(key, message,
               to_bytes({number_of(secp::View(signature).first(32)),
                         kN - number_of(secp::View(signature).last(32))}));
    }
    rows.add_invalid_keys(format, Bytes(32), Bytes(64, 0xff));
    EXPECT_THAT(check_job(secp::schnorr_case({rows.keys, point_size(format)}, {rows.messages, 32},
                                             {rows.signatures, 64})),
                UnorderedElementsAre(Status::ok, Status::invalid_point, Status::invalid_signature,
                                     Status::wrong_signature));
  }
}

TEST_P(EcSignatures, SchnorrMessagesOfAnyLength) {
  const Bytes secret = random_bytes(32, 1);
  const Column key(secp::public_key(secret, Format::compressed), 33, true);
  const std::vector<std::int64_t> sizes{0, 1, 54, 55, 56, 63, 64, 0, 65, 119, 120, 1000};
  Signed all;
  for (const std::int64_t size : sizes) {
    const Bytes message = random_bytes(size, 2);
    const Bytes signature = secp::sign_schnorr(secret, message);
    all.add({}, message, signature);
    if (size > 56) continue;
    EXPECT_THAT(check_job(secp::schnorr_case(key, {message, size, true}, {signature, 64})),
                UnorderedElementsAre(Status::ok));
  }
  EXPECT_THAT(check_job(secp::schnorr_case(key, {all.messages, std::ssize(all.messages), true},
                                           {all.signatures, 64}, offsets_of(sizes))),
              UnorderedElementsAre(Status::ok));
}

TEST_P(EcSignatures, EcdsaVerdicts) {
  for (const Format format : kFormats) {
    const Signed rows = ecdsa_rows(format);
    const bool allow_high_s = format == Format::uncompressed;
    const std::set<Status> seen =
        check_job(secp::ecdsa_case({rows.keys, point_size(format)}, {rows.messages, 32},
                                   without_ids(rows.signatures), allow_high_s));
    EXPECT_THAT(seen, testing::IsSupersetOf({Status::ok, Status::invalid_point,
                                             Status::invalid_signature, Status::wrong_signature}));
    EXPECT_EQ(seen.contains(Status::high_s), !allow_high_s);
  }
}

TEST_P(EcSignatures, EcdsaTakesHybridKeysAsLibsecp256k1Does) {
  Signed rows;
  for (int seed = 0; seed < 8; ++seed) {
    Bytes key = secp::public_key(random_bytes(32, seed / 2), Format::uncompressed);
    key[0] = 6 + seed % 2;
    rows.add(key, {}, secp::sign_ecdsa(random_bytes(32, seed / 2), Bytes(32, 9)));
  }
  EXPECT_THAT(check_job(secp::ecdsa_case({rows.keys, 65}, {Bytes(32, 9), 32, true},
                                         without_ids(rows.signatures))),
              UnorderedElementsAre(Status::ok, Status::invalid_point));
}

TEST_P(EcSignatures, RecoveredKeys) {
  const Signed rows = ecdsa_rows(Format::compressed);
  for (const Format format : {Format::compressed, Format::uncompressed}) {
    EXPECT_THAT(check_job(secp::recover_case({rows.messages, 32}, {rows.signatures, 65}, format)),
                UnorderedElementsAre(Status::ok, Status::invalid_signature, Status::infinity));
  }
}

// Long runs of ones and zeros reach the rare carries of the arithmetic modulo n.
TEST_P(EcSignatures, RecoveredKeysOfStreakyNumbers) {
  constexpr int kRows = 203;
  const std::vector<Number> r = streaky_numbers(kRows, 1);
  const std::vector<Number> s = streaky_numbers(kRows, 2);
  Bytes signatures;
  for (int i = 0; i < kRows; ++i)
    signatures = std::move(signatures) + to_bytes({r[i], s[i]}) + Bytes(1, i % 2);
  EXPECT_THAT(check_job(secp::recover_case({to_bytes(streaky_numbers(kRows, 3)), 32},
                                           {signatures, 65}, Format::xonly)),
              testing::Contains(Status::ok));
}

}  // namespace
}  // namespace griffin::test
