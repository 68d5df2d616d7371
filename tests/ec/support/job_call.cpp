#include "ec/support/job_call.h"

#include <fmt/format.h>

#include <numeric>
#include <random>

namespace griffin::test {

Bytes random_bytes(std::int64_t size, int seed) {
  std::mt19937 random(seed);
  Bytes bytes(size);
  std::ranges::generate(bytes, std::ref(random));
  return bytes;
}

Column offsets_of(const std::vector<std::int64_t>& sizes) {
  std::vector<std::int64_t> offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  return Column(offsets);
}

TensorView PlacedOperands::place(const Column& column) {
  TensorView view = placed_.emplace_back(column.bytes, route_, column.dtype == DType::uint8 ? 1 : 0)
                        .view(column.shape);
  view.dtype = column.dtype;
  return view;
}

TensorView PlacedOperands::poisoned(const Dims& shape) {
  const std::int64_t size = shape[0] * (shape.rank() == 2 ? shape[1] : 1);
  return placed_.emplace_back(Bytes(size, GuardedBuffer::kPoison), route_, 3).view(shape);
}

JobCall::JobCall(const secp::Case& job, const Route& route)
    : operands{.options = {.devices = {route.compute}, .verify = ec::Verify::none}},
      job_(job),
      placed_(route) {
  for (const Column& column : job.inputs) operands.in.emplace_back(placed_.place(column));
  for (std::size_t i = 0; i < job.widths.size(); ++i) {
    operands.out.push_back(placed_.poisoned(job.output_shape(i)));
  }
}

std::set<ec::Status> JobCall::check(std::int64_t period) {
  std::vector<Bytes> wanted(period != 0 ? period : job_.rows);
  std::set<ec::Status> seen;
  for (std::int64_t row = 0; row < std::ssize(wanted); ++row) {
    wanted[row] = job_.expected(row);
    seen.insert(static_cast<ec::Status>(wanted[row].back()));
  }
  std::int64_t start = 0;
  for (std::size_t output = 0; output < job_.widths.size(); start += job_.widths[output++]) {
    const std::int64_t width = job_.widths[output];
    const Bytes found = placed_.read(job_.inputs.size() + output);
    for (std::int64_t row = 0; row < job_.rows; ++row) {
      const secp::View got = secp::View(found).subspan(row * width, width);
      const secp::View right = secp::View(wanted[row % wanted.size()]).subspan(start, width);
      if (std::ranges::equal(got, right)) continue;
      ADD_FAILURE() << fmt::format("{}, output {}, row {} of {}:\n  got    {:02x}\n  wanted {:02x}",
                                   job_.name, output, row, job_.rows, fmt::join(got, ""),
                                   fmt::join(right, ""));
      break;
    }
  }
  return seen;
}

std::set<ec::Status> JobTest::check_job(const secp::Case& job) {
  JobCall call(job, route());
  if (route().operands.is_cpu() && !route().portable)
    call.operands.options.verify = ec::Verify::all;
  EXPECT_NO_THROW(call.run()) << job.name;
  return call.check();
}

Ledger::Ledger(std::vector<std::uint32_t> labels, int seed)
    : wallet(random_bytes(32, seed),
             secp::public_key(random_bytes(32, -seed), ec::Format::compressed), std::move(labels)) {
}

void Ledger::open() {
  tweaks =
      std::move(tweaks) + secp::public_key(random_bytes(32, 100 + static_cast<int>(offsets.size())),
                                           ec::Format::compressed);
  offsets.push_back(offsets.back());
}

void Ledger::add_output(const Bytes& output) {
  outputs = std::move(outputs) + output;
  ++offsets.back();
}

// Half of them are not on the curve.
void Ledger::add_stranger() { add_output(random_bytes(32, static_cast<int>(offsets.back()))); }

void Ledger::pay(std::uint32_t k, std::int64_t label) {
  add_output(wallet.output_for(last_tweak(), k, label));
}

std::vector<secp::Payment> Ledger::expected(Bytes* statuses) const {
  const Column points(tweaks, 33);
  const Column keys(outputs, 32);
  const Column bounds(offsets);
  std::vector<secp::Payment> payments;
  for (std::int64_t row = 0; row < points.shape[0]; ++row) {
    const ec::Status status =
        wallet.scan(points[row], keys.group(bounds, row), offsets[row], payments);
    if (statuses != nullptr) statuses->push_back(static_cast<std::uint8_t>(status));
  }
  std::ranges::sort(payments);
  return payments;
}

ScanCall::ScanCall(const Ledger& ledger, const Route& route)
    : placed_(route),
      options{.devices = {route.compute},
              .constant_time = route.constant_time,
              .verify = ec::Verify::none},
      tweaks(placed_.place({ledger.tweaks, 33})),
      outputs(placed_.place({ledger.outputs, 32})),
      offsets(placed_.place(Column(ledger.offsets))),
      status(placed_.poisoned({tweaks.shape[0]})),
      scan_key(placed_.place({ledger.wallet.scan_key, 32, true})),
      spend_key(placed_.place({ledger.wallet.spend_key, 33, true})),
      labels(ledger.wallet.labels) {}

ec::Payments ScanCall::run(StreamView stream) {
  return ec::scan_silent_payments(tweaks, outputs, offsets, scan_key, spend_key, labels, status,
                                  options, stream);
}

}  // namespace griffin::test
