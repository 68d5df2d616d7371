#include "griffin/ec.h"

#include <fmt/format.h>

#include "capi/fixture.h"
#include "testing/ec/secp.h"

namespace griffin::test {
namespace {

// The master keys of BIP 32's first vector.
constexpr const char* kXpub =
    "xpub661MyMwAqRbcFtXgS5sYJABqqG9YLmC4Q1Rdap9gSE8NqtwybGhePY2gZ29ESFjqJoCu1Rupje8YtGqsefD265TMg7"
    "usUDFdp6W1EGMcet8";
constexpr const char* kXprv =
    "xprv9s21ZrQH143K3QTDL4LXw2F7HEK3wJUD2nW2nRk4stbPy6cq3jPPqjiChkVvvNKmPGJxWUtg6LnF5kejMRNNU3TGtR"
    "BeJgk33yuGBxrMPHi";

class CCurve : public CTest {
 protected:
  Bytes secret() {
    Bytes value(32);
    for (std::uint8_t& byte : value) byte = static_cast<std::uint8_t>(random_());
    return value;
  }
  Bytes point() { return secp::public_key(secret(), ec::Format::compressed); }
  Operand& two(const Bytes& first, const Bytes& second) {
    return bytes({2, std::ssize(first)}, secp::joined({first, second}));
  }
  Operand& results(std::int64_t width) { return output({2, width}, DType::uint8); }
  Operand& statuses() { return output({2}, DType::uint8); }

  griffin_ec_options options_ = sized<griffin_ec_options>();
};
GRIFFIN_ON_EVERY_DEVICE(CCurve);

TEST_P(CCurve, PublicKeysAreLibsecp256k1s) {
  using enum ec::Format;
  for (const auto& [format, constant] : {std::pair{compressed, GRIFFIN_EC_COMPRESSED},
                                         {uncompressed, GRIFFIN_EC_UNCOMPRESSED},
                                         {xonly, GRIFFIN_EC_XONLY}}) {
    const Bytes key = secret();
    const Operand &scalars = two(key, Bytes(32)), &out = results(point_size(format)),
                  &status = statuses();
    options_.format = constant;
    expect_ok(griffin_ec_public_keys(scalars, out, status, &options_, nullptr, stream_));
    EXPECT_TRUE(contents(out) ==
                secp::joined({secp::public_key(key, format), Bytes(point_size(format))}));
    EXPECT_TRUE(contents(status) == Bytes({GRIFFIN_EC_ROW_OK, GRIFFIN_EC_ROW_INVALID_SCALAR}));
    check(C_CALL(griffin_ec_public_keys, scalars, out, status, &options_, &workspace_, stream_));
  }
}

TEST_P(CCurve, Points) {
  {
    const Operand &points = two(point(), Bytes(33)), &scalar = bytes({32}, secret()),
                  &out = results(33), &status = statuses();
    ec::multiply(points, scalar, out, status, {}, {}, stream_);
    check(C_CALL(griffin_ec_multiply, points, scalar, out, status, &options_, nullptr, stream_));
  }
  {
    const Operand &points = two(point(), point()), &scalars = two(secret(), secret()),
                  &out = results(33), &status = statuses();
    ec::tweak_add(points, scalars, out, status, {}, {}, stream_);
    check(C_CALL(griffin_ec_tweak_add, points, scalars, out, status, &options_, nullptr, stream_));
  }
  {
    const Operand &points = two(point(), point()), &offsets = integers({3}, {0, 0, 2}),
                  &out = results(33), &status = statuses();
    ec::sum_points(points, offsets, out, status, {}, {}, stream_);
    check(C_CALL(griffin_ec_sum_points, points, offsets, out, status, &options_, nullptr, stream_));
  }
  const Operand &points = two(point(), point()), &out = results(65), &status = statuses();
  ec::convert(points, ec::Format::uncompressed, out, status, {}, {}, stream_);
  options_.format = GRIFFIN_EC_UNCOMPRESSED;
  check(C_CALL(griffin_ec_convert, points, out, status, &options_, nullptr, stream_));
}

TEST_P(CCurve, Signatures) {
  const Bytes key = secret(), digest = secret(), other = secret();
  const Bytes signer = secp::public_key(key, ec::Format::compressed);
  const Bytes verdicts{GRIFFIN_EC_ROW_OK, GRIFFIN_EC_ROW_WRONG_SIGNATURE};
  {
    const Operand &keys = bytes({33}, signer), &messages = two(digest, other),
                  &signature = bytes({64}, secp::sign_schnorr(key, digest)), &status = statuses();
    ec::verify_schnorr(keys, messages, signature, status, {}, {}, stream_);
    EXPECT_TRUE(contents(status) == verdicts);
    check(C_CALL(griffin_ec_verify_schnorr, keys, messages, nullptr, signature, status, &options_,
                 nullptr, stream_),
          {{2}});
  }
  {
    const Operand &keys = bytes({33}, signer),
                  &messages = bytes({33}, secp::joined({digest, other})),
                  &offsets = integers({3}, {0, 32, 33}),
                  &signature = bytes({64}, secp::sign_schnorr(key, digest)), &status = statuses();
    ec::verify_schnorr(keys, messages, offsets, signature, status, {}, {}, stream_);
    EXPECT_TRUE(contents(status) == verdicts);
    check(C_CALL(griffin_ec_verify_schnorr, keys, messages, offsets, signature, status, &options_,
                 nullptr, stream_),
          {.ignored = {2}});
  }
  const Bytes signature = secp::sign_ecdsa(key, digest);
  for (const bool allow_high_s : {false, true}) {
    Bytes low(signature.begin(), signature.end() - 1), high = low;
    high[32] |= 0x80;
    const Operand &keys = bytes({33}, signer), &digests = two(digest, digest),
                  &signatures = two(low, high), &status = statuses();
    ec::verify_ecdsa(keys, digests, signatures, status, {.allow_high_s = allow_high_s}, {},
                     stream_);
    EXPECT_EQ(contents(status)[1],
              allow_high_s ? GRIFFIN_EC_ROW_WRONG_SIGNATURE : GRIFFIN_EC_ROW_HIGH_S);
    options_.allow_high_s = allow_high_s ? 1 : 0;
    check(C_CALL(griffin_ec_verify_ecdsa, keys, digests, signatures, status, &options_, nullptr,
                 stream_));
  }
  const Operand &digests = two(digest, other), &signatures = two(signature, signature),
                &out = results(33), &status = statuses();
  ec::recover(digests, signatures, out, status, {}, {}, stream_);
  check(C_CALL(griffin_ec_recover, digests, signatures, out, status, &options_, nullptr, stream_));
}

TEST_P(CCurve, WalletKeys) {
  auto parsed = sized<griffin_ec_extended_key>();
  check(C_CALL(griffin_ec_parse_extended_key, kXpub, &parsed));
  EXPECT_EQ(fmt::format("{:02x} {:02x} {}", fmt::join(parsed.key, ""),
                        fmt::join(parsed.chain_code, ""), parsed.depth),
            "0339a36013301597daef41fbe593a02cc513d0b55527ec2df1050e2e8ff49c85c2 "
            "873dff81c02f525623fd1fe5167eac3a55a049de3d314bb42ee227ffed37d508 0");
  {
    const Operand &key = bytes({33}, point()), &code = bytes({32}, secret()),
                  &indices = integers({2}, {7, -1}), &out = results(33), &codes = results(32),
                  &status = statuses();
    ec::derive_children(key, code, indices, out, codes, status, {}, {}, stream_);
    check(C_CALL(griffin_ec_derive_children, key, code, indices, out, codes, status, &options_,
                 nullptr, stream_),
          {{4}});
  }
  const Operand &keys = two(point(), point()), &roots = two(secret(), secret()), &out = results(32),
                &parities = statuses(), &status = statuses();
  ec::taproot_output_keys(keys, roots, out, parities, status, {}, {}, stream_);
  check(C_CALL(griffin_ec_taproot_output_keys, keys, roots, out, parities, status, &options_,
               nullptr, stream_),
        {{1, 3}});
}

TEST_P(CCurve, SilentPayments) {
  {
    const Operand &keys = two(point(), point()), &offsets = integers({3}, {0, 2, 2}),
                  &outpoints = two(Bytes(36, 1), Bytes(36, 2)), &out = results(33),
                  &status = statuses();
    ec::silent_payment_tweaks(keys, offsets, outpoints, out, status, {}, {}, stream_);
    check(C_CALL(griffin_ec_silent_payment_tweaks, keys, offsets, outpoints, out, status, &options_,
                 nullptr, stream_));
  }
  const secp::Wallet wallet(secret(), point(), {5});
  const Bytes tweak = point(), plain = wallet.output_for(tweak, 0),
              labelled = wallet.output_for(tweak, 1, 5);
  std::vector<secp::Payment> expected;
  wallet.scan(tweak, {plain, labelled}, 0, expected);
  ASSERT_EQ(expected.size(), 2);

  const Operand &tweaks = two(point(), tweak), &outputs = two(plain, labelled),
                &offsets = integers({3}, {0, 0, 2}), &scan_key = bytes({32}, wallet.scan_key),
                &spend_key = bytes({33}, wallet.spend_key), &status = statuses();
  griffin_ec_payments *payments = nullptr, *made = nullptr;
  expect_ok(griffin_ec_scan_silent_payments(tweaks, outputs, offsets, scan_key, spend_key,
                                            wallet.labels.data(), 1, status, nullptr, stream_,
                                            &payments));
  check(C_CALL(griffin_ec_scan_silent_payments, tweaks, outputs, offsets, scan_key, spend_key,
               wallet.labels.data(), 1, status, &options_, stream_, &made),
        {.after = [&] { griffin_ec_payments_free(std::exchange(made, nullptr)); }});

  const griffin_ec_payment* found = nullptr;
  std::int64_t count = 0;
  check(C_CALL(griffin_ec_payments_get, payments, &found, &count));
  ASSERT_EQ(count, 2);
  for (const secp::Payment& payment : expected) {
    EXPECT_TRUE(payment ==
                secp::Payment(found->output, found->label, Bytes(found->tweak, found->tweak + 32)));
    ++found;
  }
  expect_ok(griffin_ec_payments_free(payments));
}

TEST_P(CCurve, TablesDevicesAndStatistics) {
  options_.devices = &c_device_;
  options_.device_count = 1;
  options_.window = 8;
  griffin_ec_table *table = nullptr, *made = nullptr;
  expect_ok(griffin_ec_table_create(100, &options_, &table));
  check(C_CALL(griffin_ec_table_create, 100, &options_, &made),
        {.after = [&] { griffin_ec_table_free(std::exchange(made, nullptr)); }});
  check(C_CALL(griffin_ec_table_build, table));
  std::int64_t window = 0, size = 0;
  check(C_CALL(griffin_ec_table_get_size, table, &window, &size));
  EXPECT_EQ(window, 8);
  EXPECT_EQ(size, ec::table_size(8));

  options_ = sized<griffin_ec_options>();
  check(C_CALL(griffin_ec_workspace_size, "recover", 100, c_device_, &options_, &size));
  expect_ok(griffin_ec_workspace_size("recover", 100, c_device_, nullptr, &size));
  EXPECT_EQ(size, ec::workspace_size("recover", 100, device()));

  const Bytes key = secret();
  const Operand &scalars = operand(DType::uint8, {2, 32}, secp::joined({key, Bytes(32)}).data(),
                                   Device::cpu()),
                &out = output({2, 33}, DType::uint8, Device::cpu()),
                &status = output({2}, DType::uint8, Device::cpu());
  auto stats = sized<griffin_ec_stats>();
  options_.table = table;
  options_.variable_time = 1;
  options_.stats = &stats;
  for (const auto verify : {GRIFFIN_EC_VERIFY_ALL, GRIFFIN_EC_VERIFY_NONE}) {
    options_.verify = verify;
    expect_ok(griffin_ec_public_keys(scalars, out, status, &options_, nullptr, nullptr));
  }
  EXPECT_TRUE(contents(out) ==
              secp::joined({secp::public_key(key, ec::Format::compressed), Bytes(33)}));
  EXPECT_EQ(stats.verified_rows, 2);
  EXPECT_EQ(stats.invalid_rows, 2);
  EXPECT_GT(stats.total, 0);

  const auto refuses = [&](const char* cause) {
    expect_error(griffin_ec_public_keys(scalars, out, status, &options_, nullptr, nullptr), cause);
    options_ = sized<griffin_ec_options>();
  };
  stats.struct_size = 0, refuses("struct_size of options.stats is 0");
  options_.format = 256, refuses("options.format is 256");
  options_.verify = -1, refuses("options.verify is -1");
  options_.window = (std::int64_t{1} << 32) + 8, refuses("options.window is far out of range");
  options_.max_memory = -1, refuses("max_memory");
  options_.device_count = 1, refuses("options.devices is null");
  options_.table = reinterpret_cast<griffin_ec_table*>(out.buffer), refuses("options.table is not");
  expect_ok(griffin_ec_table_free(table));
}

/// Only a variable-time call reads a table, so only it cannot run within too little memory for one.
TEST(CCurveDefaults, RunInConstantTime) {
  std::uint8_t key[32] = {1}, out[33], status = 0;
  const griffin_tensor tensors[] = {{key, GRIFFIN_UINT8, 2, {1, 32}, nullptr, {}},
                                    {out, GRIFFIN_UINT8, 2, {1, 33}, nullptr, {}},
                                    {&status, GRIFFIN_UINT8, 1, {1}, nullptr, {}}};
  auto options = sized<griffin_ec_options>();
  options.window = 26;
  options.max_memory = 1 << 26;
  expect_ok(griffin_ec_public_keys(tensors, tensors + 1, tensors + 2, &options, nullptr, nullptr));
  options.variable_time = 1;
  EXPECT_NE(griffin_ec_public_keys(tensors, tensors + 1, tensors + 2, &options, nullptr, nullptr),
            GRIFFIN_OK);
}

TEST(CCurveMessages, NameEachStatus) {
  using enum ec::Status;
  for (const auto& [status, constant] : {std::pair{ok, GRIFFIN_EC_ROW_OK},
                                         {invalid_scalar, GRIFFIN_EC_ROW_INVALID_SCALAR},
                                         {invalid_point, GRIFFIN_EC_ROW_INVALID_POINT},
                                         {infinity, GRIFFIN_EC_ROW_INFINITY},
                                         {invalid_signature, GRIFFIN_EC_ROW_INVALID_SIGNATURE},
                                         {high_s, GRIFFIN_EC_ROW_HIGH_S},
                                         {wrong_signature, GRIFFIN_EC_ROW_WRONG_SIGNATURE},
                                         {invalid_index, GRIFFIN_EC_ROW_INVALID_INDEX},
                                         {invalid_offsets, GRIFFIN_EC_ROW_INVALID_OFFSETS}}) {
    EXPECT_EQ(griffin_ec_row_message(constant), to_string(status));
  }
  EXPECT_STREQ(griffin_ec_row_message(255), "an unknown status");
}

TEST(CCurveMessages, ShowNoPrivateKey) {
  std::mt19937 random(2);
  alignas(8) std::uint8_t keys[4][32], out[4][33], status[4];
  for (auto& key : keys) std::ranges::generate(key, [&] { return random() | 1; });
  // Any part that could matter would take a run of five digits, in hex or in decimal.
  const auto expect_discreet = [](griffin_status result) {
    EXPECT_NE(result, GRIFFIN_OK);
    EXPECT_THAT(griffin_last_error(), testing::Not(testing::ContainsRegex("[0-9a-fA-F]{5}")));
  };
  const griffin_tensor scalars{keys, GRIFFIN_UINT8, 2, {4, 32}, nullptr, {}},
      results{out, GRIFFIN_UINT8, 2, {4, 33}, nullptr, {}},
      statuses{status, GRIFFIN_UINT8, 1, {4}, nullptr, {}};
  expect_discreet(griffin_ec_public_keys(&scalars, &scalars, &statuses, nullptr, nullptr, nullptr));
  expect_discreet(griffin_ec_public_keys(&results, &scalars, &statuses, nullptr, nullptr, nullptr));

  // A binding that declares plain pointers lets the keys through in place of any struct.
  void* const raw = keys;
  expect_discreet(griffin_ec_public_keys(static_cast<griffin_tensor*>(raw), &results, &statuses,
                                         nullptr, nullptr, nullptr));
  expect_discreet(griffin_ec_public_keys(&scalars, &results, &statuses,
                                         static_cast<griffin_ec_options*>(raw), nullptr, nullptr));
  expect_discreet(griffin_ec_public_keys(&scalars, &results, &statuses, nullptr,
                                         static_cast<griffin_workspace*>(raw), nullptr));
  expect_discreet(griffin_ec_table_build(static_cast<griffin_ec_table*>(raw)));

  auto parsed = sized<griffin_ec_extended_key>();
  EXPECT_EQ(griffin_ec_parse_extended_key(kXprv, &parsed), GRIFFIN_ERROR_INVALID_DATA);
  EXPECT_STREQ(griffin_last_error(),
               "parse_extended_key: this is a private extended key; give its public one");
}

}  // namespace
}  // namespace griffin::test
