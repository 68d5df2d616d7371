#include "ec/support/call.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/settings.h"
#include "ec/cpu/lanes/kernels.h"

namespace griffin::test {
namespace {

constexpr std::int64_t kGuardBytes = 1024;
constexpr std::uint8_t kPoison = GuardedBuffer::kPoison;

std::string hex_row(const Bytes& bytes, std::int64_t row, std::int64_t size) {
  const auto first = bytes.begin() + row * size;
  return fmt::format("{:02x}", fmt::join(first, first + size, ""));
}

}  // namespace

Operand::Operand(const Bytes& contents, const Route& route, std::int64_t misalignment)
    : start_(kGuardBytes + misalignment), size_(std::ssize(contents)) {
  if (route.pinned) {
    pinned_ = Buffer::pinned(start_ + size_ + kGuardBytes);
    std::fill_n(static_cast<std::uint8_t*>(pinned_.data()), pinned_.size(), kPoison);
  } else {
    guarded_.emplace(size_, route.operands, misalignment);
  }
  write(contents);
}

TensorView Operand::view(const Dims& shape) {
  if (guarded_) return guarded_->view(DType::uint8, shape);
  return {static_cast<std::uint8_t*>(pinned_.data()) + start_, DType::uint8, shape};
}

void Operand::write(const Bytes& contents) {
  if (guarded_) return guarded_->write(contents.data());
  std::copy_n(contents.data(), size_, static_cast<std::uint8_t*>(pinned_.data()) + start_);
}

Bytes Operand::read() const {
  if (guarded_) return guarded_->read();
  const std::uint8_t* begin = static_cast<const std::uint8_t*>(pinned_.data()) + start_;
  const std::uint8_t* end = begin + size_;
  EXPECT_EQ(std::count(begin - start_, begin, kPoison), start_) << "written before the buffer";
  EXPECT_EQ(std::count(end, end + kGuardBytes, kPoison), kGuardBytes) << "written after the buffer";
  return {begin, end};
}

bool is_wiped(const GuardedBuffer& workspace) {
  return std::ranges::all_of(workspace.read(),
                             [](std::uint8_t byte) { return byte == 0 || byte == kPoison; });
}

Call::Call(const Batch& batch, const Route& route, ec::Format format, std::int64_t misalignment)
    : options{.format = format,
              .devices = {route.compute},
              .constant_time = route.constant_time,
              .verify = ec::Verify::none},
      points(batch.points, route, misalignment),
      scalars(batch.scalars, route, misalignment),
      out(Bytes(batch.rows() * ec::point_size(format), kPoison), route, misalignment),
      status(Bytes(batch.rows(), kPoison), route, misalignment),
      batch_(batch) {}

void Call::run(const Workspace& workspace, StreamView stream) {
  const std::int64_t rows = batch_.rows();
  const auto shape = [rows](bool shared, std::int64_t width) {
    return shared ? Dims{width} : Dims{rows, width};
  };
  const TensorView k = scalars.view(shape(batch_.shared_scalar, ec::kScalarSize));
  const TensorView results = out.view({rows, ec::point_size(options.format)});
  if (batch_.operation == Operation::public_keys) {
    return ec::public_keys(k, results, status.view({rows}), options, workspace, stream);
  }
  const auto function = batch_.operation == Operation::multiply ? ec::multiply : ec::tweak_add;
  function(points.view(shape(batch_.shared_point, ec::point_size(batch_.point_format))), k, results,
           status.view({rows}), options, workspace, stream);
}

void Call::expect(const Results& expected) const {
  const std::int64_t size = ec::point_size(options.format);
  const Bytes wanted = expected.in(options.format);
  const Bytes found = out.read();
  const Bytes found_status = status.read();
  ASSERT_EQ(found.size(), wanted.size());
  for (std::int64_t row = 0; row < batch_.rows(); ++row) {
    const auto wanted_status = static_cast<int>(expected.status[row]);
    if (found_status[row] == wanted_status &&
        std::equal(&found[row * size], &found[row * size] + size, &wanted[row * size])) {
      continue;
    }
    FAIL() << fmt::format(
        "{}, row {} of {}, scalar {}:\n  got    {} status {}\n  wanted {} status {}",
        definition_of(batch_.operation).name, row, batch_.rows(),
        hex_row(batch_.scalars, batch_.shared_scalar ? 0 : row, ec::kScalarSize),
        hex_row(found, row, size), found_status[row], hex_row(wanted, row, size), wanted_status);
  }
}

void RouteTest::SetUp() {
  was_portable_ = core::settings().portable;
  if (route().portable) core::settings().portable = true;
  if (route().twin) ec::cpu::lanes::substitute(&ec::cpu::lanes::twin::kKernels);
  skip_without(route().compute);
}

void RouteTest::TearDown() {
  core::settings().portable = was_portable_;
  ec::cpu::lanes::substitute(nullptr);
}

void RouteTest::check(const Example& example, ec::Format format,
                      const ec::TableOptions& table_options) {
  Call call(example.batch, route(), format);
  call.options.table_options = table_options;
  call.run();
  call.expect(example.expected);
  EXPECT_TRUE(call.scalars.read() == example.batch.scalars) << "the scalars were changed";
  EXPECT_TRUE(call.points.read() == example.batch.points) << "the points were changed";
}

}  // namespace griffin::test
