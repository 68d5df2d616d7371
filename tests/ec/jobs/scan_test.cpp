/// Silent-payment scans against BIP 352's receiver, by libsecp256k1.
#include "ec/support/job_call.h"

namespace griffin::test {
namespace {

using ec::kNoLabel;

/// Every way in which a transaction pays the wallet, or only seems to. Labels 0, 5 and 2^32 - 1 are
/// paid, whether or not the wallet lists them.
Ledger eventful_ledger(std::vector<std::uint32_t> labels) {
  constexpr std::int64_t kLast = 0xffffffff;
  using Paid = std::pair<int, std::int64_t>;  // k, or -1 for a stranger's output, and the label.
  const Paid stranger{-1, 0};
  Ledger ledger(std::move(labels));
  for (const std::vector<Paid>& outputs :
       std::vector<std::vector<Paid>>{{},
                                      {{0, kNoLabel}},
                                      {stranger, stranger, {0, kNoLabel}},
                                      {{2, kNoLabel}, {1, kNoLabel}, stranger, {0, kNoLabel}},
                                      {{1, kNoLabel}},
                                      {{0, kNoLabel}, {2, kNoLabel}},
                                      {{0, kNoLabel}, {0, kNoLabel}, {1, kNoLabel}},
                                      {},
                                      {{0, 0}},
                                      {stranger, {0, kLast}},
                                      {{0, 6}},
                                      {{3, 5}, {1, 5}, {0, kNoLabel}, {2, 0}, {4, 6}, {5, 5}},
                                      {{0, 5}, {0, kNoLabel}, {1, 0}},
                                      {{0, kNoLabel}, {0, 5}}}) {
    ledger.open();
    for (const auto& [k, label] : outputs) k < 0 ? ledger.add_stranger() : ledger.pay(k, label);
  }
  // The label's negative has the label's x, but the wallet cannot spend that.
  ledger.open();
  ledger.add_output(ledger.wallet.output_for(ledger.last_tweak(), 0, 5, /*subtract=*/true));
  // An invalid tweak must not match the zeros that stand for its candidate.
  ledger.open();
  ledger.tweaks.end()[-33] = 5;
  ledger.add_output(Bytes(32));
  ledger.open();
  for (int i = 0; i < 150; ++i) i == 140 ? ledger.pay(0, 5) : ledger.add_stranger();
  ledger.add_output(to_bytes({kP + 1}));
  ledger.pay(0);
  for (int i = 0; i < 120; ++i) {
    ledger.open();
    for (int j = 0; j < i % 3; ++j) ledger.add_stranger();
    if (i % 10 == 9) ledger.pay(0, i % 20 == 9 ? kNoLabel : 0);
  }
  return ledger;
}

class EcScan : public RouteTest {
 protected:
  /// Returns how many payments there were.
  static std::size_t check_scan(const Ledger& ledger) {
    ScanCall call(ledger, route());
    if (route().operands.is_cpu() && !route().portable) call.options.verify = ec::Verify::all;
    Bytes statuses;
    const std::vector<secp::Payment> expected = ledger.expected(&statuses);
    const std::vector<secp::Payment> found = secp::listed(call.run());
    const auto outputs_of = [](const std::vector<secp::Payment>& payments) {
      std::vector<std::pair<std::int64_t, std::int64_t>> outputs;
      for (const secp::Payment& payment : payments)
        outputs.emplace_back(payment.output, payment.label);
      return outputs;
    };
    EXPECT_EQ(outputs_of(found), outputs_of(expected));
    EXPECT_TRUE(found == expected) << "the spending tweaks differ";
    EXPECT_EQ(call.statuses(), statuses);
    return found.size();
  }
};
GRIFFIN_ON_ROUTES(EcScan, kCpu, kCpuPortable, kCpuTwin, kCpuVariableTime, kCuda, kCudaPageable,
                  kCudaVariableTime);

TEST_P(EcScan, FindsPaymentsWithoutLabels) { EXPECT_EQ(check_scan(eventful_ledger({})), 18); }

TEST_P(EcScan, FindsPaymentsWithLabels) {
  EXPECT_EQ(check_scan(eventful_ledger({9, 0xffffffff, 5, 7, 0, 5})), 30);
}

TEST_P(EcScan, FindsNothingInNothing) {
  Ledger ledger({1});
  EXPECT_EQ(check_scan(ledger), 0);
  ledger.open();
  EXPECT_EQ(check_scan(ledger), 0);
}

TEST_P(EcScan, RefusesInvalidKeysWithoutShowingThem) {
  const auto scan_with = [](const Bytes& scan_key, const Bytes& spend_key) {
    return [=] {
      Ledger ledger({});
      ledger.wallet.scan_key = scan_key;
      ledger.wallet.spend_key = spend_key;
      ScanCall(ledger, route()).run();
    };
  };
  const Bytes point = points_of({1}, ec::Format::compressed);
  for (const Number& key : {Number(0), kN}) {
    EXPECT_THAT(scan_with(to_bytes({key}), point),
                testing::ThrowsMessage<Error>(testing::EndsWith(
                    "scan_key is not a private key: it is zero, or the group order or more")));
  }
  EXPECT_THAT(scan_with(to_bytes({1}), Bytes(33)), fails_with("spend_key is not a public key"));
}

using EcLongScan = RouteTest;
GRIFFIN_ON_ROUTES(EcLongScan, kCpu, kCuda, kCudaPageable, kCudaPinned);

// On a GPU they fill several chunks, and so many are paid that the later rounds go there too.
TEST_P(EcLongScan, FindsPaymentsInALargeBatch) {
  const Ledger once = eventful_ledger({0, 5});
  const std::vector<secp::Payment> each = once.expected();
  Ledger ledger({0, 5});
  std::vector<secp::Payment> expected;
  for (int copy = route().compute.is_cpu() ? 4 : 8300; copy > 0; --copy) {
    const std::int64_t first = ledger.offsets.back();
    ledger.tweaks = std::move(ledger.tweaks) + once.tweaks;
    ledger.outputs = std::move(ledger.outputs) + once.outputs;
    for (std::size_t i = 1; i < once.offsets.size(); ++i)
      ledger.offsets.push_back(first + once.offsets[i]);
    for (const secp::Payment& payment : each) expected.emplace_back(payment).output += first;
  }
  ScanCall call(ledger, route());
  call.options.verify = ec::Verify::sample;
  if (route().compute.is_cpu()) call.options.devices = {Device::cpu(), Device::cpu()};
  EXPECT_TRUE(secp::listed(call.run()) == expected);
}

TEST(EcScanLimit, StopsALargeTransactionAtTheBipsLimit) {
  Ledger ledger({});
  ledger.open();
  for (int k = 0; k <= ec::kMostPaymentsPerTransaction; ++k) ledger.pay(k);
  const ec::Payments payments = ScanCall(ledger, kCpu).run();
  ASSERT_EQ(payments.outputs.size(), 2323);
  EXPECT_EQ(payments.outputs.back(), 2322);
}

}  // namespace
}  // namespace griffin::test
