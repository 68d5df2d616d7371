/// The whole jobs, from bytes to bytes, beside libsecp256k1 doing the same a row at a time.
#include <fmt/core.h>

#include <numeric>
#include <random>

#include "bench/ec/cases.h"
#include "bench/ec/measure.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/partition.h"
#include "testing/ec/cases.h"

namespace griffin::bench {
namespace {

using secp::Bytes;
using secp::Column;

/// The peer computes this many rows, spread over the batch, for each of its threads. Griffin's are
/// compared with them.
constexpr std::int64_t kPeerRows = 256;

/// One transaction in this many pays the wallet.
constexpr std::int64_t kPaidOneIn = 1024;

std::int64_t job_rows(Device device, bool is_brief) {
  if (device.is_cuda()) return 2 * kMega;
  return is_brief ? kMega / 32 : kMega / 512;
}

/// Evenly spaced, and ending with the last, where a tail would be dropped.
std::vector<std::int64_t> sampled_rows(std::int64_t rows, std::int64_t count) {
  std::vector<std::int64_t> sample;
  for (std::int64_t row = rows - 1; row >= 0; row -= std::max<std::int64_t>(rows / count, 1))
    sample.push_back(row);
  return sample;
}

std::vector<std::int64_t> peer_rows(std::int64_t rows) {
  return sampled_rows(rows, kPeerRows * core::cpu_threads());
}

void on_all_threads(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  const int threads = core::cpu_threads();
  core::run_workers(threads, [&](int thread) {
    const core::Range share = core::share_of(count, threads, thread);
    for (std::int64_t i = share.begin; i < share.end; ++i) work(i);
  });
}

Column noise(std::int64_t rows, std::int64_t width, int seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(core::ceil_div(rows * width, 8));
  std::ranges::generate(words, std::ref(random));
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(words.data());
  return {Bytes(bytes, bytes + rows * width), width};
}

ConstTensorView view_of(const Column& column) {
  return {column.bytes.data(), column.dtype, column.shape};
}

void set_row(Column& column, std::int64_t row, secp::View value) {
  std::ranges::copy(value, column.bytes.begin() + row * column.shape[-1]);
}

Column keys_of(const Column& secrets, ec::Format format, Device device) {
  const std::int64_t rows = secrets.shape[0];
  Column keys(Bytes(rows * point_size(format)), point_size(format));
  Buffer status(rows);
  ec::public_keys(view_of(secrets), {keys.bytes.data(), DType::uint8, keys.shape},
                  status.view(DType::uint8, {rows}),
                  {.format = format, .devices = {device}, .constant_time = false});
  return keys;
}

Column random_keys(std::int64_t rows, ec::Format format, Device device, int seed = 1) {
  return keys_of(noise(rows, 32, seed), format, device);
}

Column counting(std::int64_t count, std::int64_t step) {
  std::vector<std::int64_t> numbers(count);
  for (std::int64_t i = 0; i < count; ++i) numbers[i] = i * step;
  return Column(numbers);
}

/// Recoverable signatures with a low s. Each has some key, since its r is a point's x.
Column random_signatures(std::int64_t rows, Device device) {
  const Column nonces = random_keys(rows, ec::Format::xonly, device, 2);
  Column signatures = noise(rows, ec::kRecoverableSignatureSize, 3);
  for (std::int64_t row = 0; row < rows; ++row) {
    set_row(signatures, row, nonces[row]);
    signatures.bytes[row * 65 + 32] &= 0x3f;
    signatures.bytes[row * 65 + 64] &= 1;
  }
  return signatures;
}

/// Operands in a device's memory.
class Placement {
 public:
  explicit Placement(Device device) : device_(device) {}

  TensorView allocate(DType dtype, const Dims& shape) {
    const std::int64_t size = ConstTensorView(nullptr, dtype, shape).numel() * element_size(dtype);
    return buffers_.emplace_back(size, device_).view(dtype, shape);
  }

  TensorView place(const Column& column) {
    const TensorView view = allocate(column.dtype, column.shape);
    copy(view_of(column), view);
    synchronize(device_);
    return view;
  }

 private:
  Device device_;
  std::vector<Buffer> buffers_;
};

Column fetched(const ConstTensorView& view) {
  Column column(Bytes(view.numel()), view.shape.rank() == 2 ? view.shape[1] : 1);
  copy(view, {column.bytes.data(), DType::uint8, view.shape});
  synchronize(view.device);
  return column;
}

/// On the CPU the peer takes turns with Griffin.
Record race(const std::string& name, const std::string& detail, std::int64_t rows, Device device,
            const Work& ours, std::int64_t rows_of_peer, const Work& peer,
            Clock clock = Clock::events) {
  Record record{.benchmark = name,
                .detail = fmt::format("{} rows, {}{}",
                                      rows >= kMega ? fmt::format("{}M", rows / kMega)
                                                    : fmt::format("{}K", rows >> 10),
                                      detail, device.is_cpu() ? ", " + describe_threads() : ""),
                .size = rows,
                .unit = "Mrows/s"};
  double peer_seconds = 0;
  if (device.is_cpu()) {
    const Race result = measure_in_turns(device, {ours, peer}, {.rounds = 5});
    record.measured = result.ours;
    peer_seconds = result.seconds[1];
  } else {
    record.measured = measure_alone(device, ours, {.clock = clock, .rounds = 3});
    peer_seconds = time_alone(Device::cpu(), peer, {.rounds = 3});
  }
  record.rate = millions_a_second(rows, record.seconds());
  record.peers = {{"libsecp256k1, " + describe_threads(),
                   millions_a_second(rows_of_peer, peer_seconds), device.is_cpu()}};
  record.verified = fmt::format("{} rows equal libsecp256k1's", rows_of_peer);
  return record;
}

/// On a GPU a job that multiplies G has its table built beforehand. On the CPU each call builds
/// one.
void run_case(const secp::Case& job, const std::string& detail, Device device, const Report& report,
              bool reads_table = true) {
  const ThreadLimit limit(device.is_cpu() ? 1 : core::cpu_threads());
  Placement placement(device);
  secp::Operands operands;
  for (const Column& column : job.inputs) operands.in.emplace_back(placement.place(column));
  for (std::size_t i = 0; i < job.widths.size(); ++i) {
    operands.out.push_back(placement.allocate(DType::uint8, job.output_shape(i)));
  }
  std::optional<ec::KeyTable> table;
  if (device.is_cuda() && reads_table) {
    operands.options.table = &table.emplace(device, kEndlessRows);
    table->build();
  }

  const std::vector<std::int64_t> sample = peer_rows(job.rows);
  std::vector<Bytes> expected(sample.size());
  const Work ours = [&](StreamView stream) {
    operands.stream = stream;
    job.run(operands);
  };
  Record record = race(
      job.name, detail, job.rows, device, ours, std::ssize(sample), [&](StreamView /*unused*/) {
        on_all_threads(std::ssize(sample),
                       [&](std::int64_t i) { expected[i] = job.expected(sample[i]); });
      });

  std::vector<Column> outputs;
  for (const TensorView& output : operands.out) outputs.push_back(fetched(output));
  for (std::size_t i = 0; i < sample.size(); ++i) {
    Bytes found;
    for (const Column& output : outputs) found = secp::joined({found, output[sample[i]]});
    if (found != expected[i] || found.back() != 0) {
      core::fail(ErrorCode::check_failed, job.name, "row {} failed, or differs from libsecp256k1's",
                 sample[i]);
    }
  }
  if (table) note_table(*table, record);
  report(record);
}

void run_scan(std::uint32_t label_count, const Column& tweaks, Column outputs, Device device,
              const Report& report) {
  const ThreadLimit limit(device.is_cpu() ? 1 : core::cpu_threads());
  const std::int64_t rows = tweaks.shape[0];
  std::vector<std::uint32_t> labels(label_count);
  std::iota(labels.begin(), labels.end(), 0);
  const secp::Wallet wallet(noise(1, 32, 8).bytes,
                            random_keys(1, ec::Format::uncompressed, {}, 9).bytes, labels);
  const Column offsets = counting(rows + 1, 2);
  const std::vector<std::int64_t> paid = sampled_rows(rows, rows / kPaidOneIn);
  std::vector<std::vector<secp::Payment>> each(paid.size());
  on_all_threads(std::ssize(paid), [&](std::int64_t i) {
    const std::int64_t row = paid[i];
    set_row(outputs, 2 * row + i % 2, wallet.output_for(tweaks[row], 0, i % (label_count + 1) - 1));
    wallet.scan(tweaks[row], outputs.group(offsets, row), 2 * row, each[i]);
  });

  Placement placement(device);
  const std::array in{placement.place(tweaks), placement.place(outputs), placement.place(offsets)};
  const TensorView status = placement.allocate(DType::uint8, {rows});
  ec::Payments payments;
  const Work ours = [&](StreamView stream) {
    payments = ec::scan_silent_payments(
        in[0], in[1], in[2], {wallet.scan_key.data(), DType::uint8, {32}},
        {wallet.spend_key.data(), DType::uint8, {65}}, labels, status, {}, stream);
  };
  const std::vector<std::int64_t> sample = peer_rows(rows);
  const Work peer = [&](StreamView /*unused*/) {
    on_all_threads(std::ssize(sample), [&](std::int64_t i) {
      std::vector<secp::Payment> unused;
      wallet.scan(tweaks[sample[i]], outputs.group(offsets, sample[i]), 0, unused);
    });
  };
  Record record = race("scan_silent_payments",
                       fmt::format("2 outputs a row, {} labels, constant time", label_count), rows,
                       device, ours, std::ssize(sample), peer, Clock::host);

  std::vector<secp::Payment> expected;
  for (const auto& found : each) expected.push_back(found.at(0));
  std::ranges::sort(expected);
  if (secp::listed(payments) != expected) {
    core::fail(ErrorCode::check_failed, record.benchmark,
               "the payments differ from libsecp256k1's");
  }
  record.verified = fmt::format("all {} payments equal libsecp256k1's", expected.size());
  report(record);
}

}  // namespace

void run_derive_children(Device device, const Report& report) {
  run_case(
      secp::derive_case({random_keys(1, ec::Format::compressed, {}).bytes, 33, true},
                        {noise(1, 32, 2).bytes, 32, true}, counting(2 * job_rows(device, true), 1),
                        ec::Format::compressed, false),
      "one parent", device, report);
}

void run_taproot_output_keys(Device device, const Report& report) {
  run_case(secp::taproot_case(random_keys(job_rows(device, true), ec::Format::compressed, device),
                              std::nullopt, false),
           "compressed keys, no scripts", device, report);
}

// Only the rows that are compared get real signatures. A wrong one takes the same steps.
void run_verify_schnorr(Device device, const Report& report) {
  const ThreadLimit limit(device.is_cpu() ? 1 : core::cpu_threads());
  const std::int64_t rows = job_rows(device, false);
  const Column secrets = noise(rows, 32, 1);
  const Column messages = noise(rows, 32, 2);
  Column signatures = noise(rows, ec::kSignatureSize, 3);
  for (const std::int64_t row : peer_rows(rows))
    set_row(signatures, row, secp::sign_schnorr(secrets[row], messages[row]));
  run_case(secp::schnorr_case(keys_of(secrets, ec::Format::xonly, device), messages, signatures),
           "32-byte messages", device, report);
}

void run_verify_ecdsa(Device device, const Report& report) {
  const std::int64_t rows = job_rows(device, false);
  const Column digests = noise(rows, 32, 1);
  const Column recoverable = random_signatures(rows, device);
  Column keys(Bytes(rows * 33), 33);
  Buffer status(rows);
  ec::recover(view_of(digests), view_of(recoverable), {keys.bytes.data(), DType::uint8, keys.shape},
              status.view(DType::uint8, {rows}), {.devices = {device}});
  Column signatures(Bytes(rows * ec::kSignatureSize), ec::kSignatureSize);
  for (std::int64_t row = 0; row < rows; ++row)
    set_row(signatures, row, recoverable[row].first(ec::kSignatureSize));
  run_case(secp::ecdsa_case(keys, digests, signatures), "compressed keys", device, report);
}

void run_recover(Device device, const Report& report) {
  const std::int64_t rows = job_rows(device, false);
  run_case(secp::recover_case(noise(rows, 32, 1), random_signatures(rows, device),
                              ec::Format::compressed),
           "compressed keys", device, report);
}

void run_scan_silent_payments(Device device, const Report& report) {
  const std::int64_t rows = job_rows(device, false);
  const Column tweaks = random_keys(rows, ec::Format::compressed, device);
  const Column outputs = random_keys(2 * rows, ec::Format::xonly, device, 2);
  for (const std::uint32_t labels : {0, 100}) run_scan(labels, tweaks, outputs, device, report);
}

void run_silent_payment_tweaks(Device device, const Report& report) {
  const std::int64_t rows = job_rows(device, false);
  run_case(secp::tweaks_case(random_keys(2 * rows, ec::Format::compressed, device),
                             counting(rows + 1, 2), noise(rows, ec::kOutpointSize, 2)),
           "2 compressed keys a row", device, report, /*reads_table=*/false);
}

void run_sum_points(Device device, const Report& report) {
  const std::int64_t rows = job_rows(device, true) / 2;
  run_case(secp::sum_points_case(random_keys(4 * rows, ec::Format::compressed, device),
                                 counting(rows + 1, 4), ec::Format::compressed),
           "4 compressed points a row", device, report, /*reads_table=*/false);
}

void run_convert(Device device, const Report& report) {
  for (const auto& [from, to, detail] :
       {std::tuple{ec::Format::compressed, ec::Format::uncompressed, "decompressing"},
        {ec::Format::uncompressed, ec::Format::compressed, "compressing"}}) {
    run_case(secp::convert_case(random_keys(job_rows(device, true), from, device), to), detail,
             device, report,
             /*reads_table=*/false);
  }
}

}  // namespace griffin::bench
