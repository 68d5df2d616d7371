#include "cli/read/formats.h"
#include "cli/read/looks.h"
#include "cli/read/reader.h"
#include "cli/shares.h"

namespace griffin::cli {
namespace {

class BinaryReader : public Reader {
 public:
  BinaryReader(Input& input, const ReadOptions& options) : Reader(input, options) {
    rest_.reserve(kSampleSize);
    while (rest_size_ < ec::kScalarSize && !input.has_ended())
      rest_size_ += input.read(rest_.chars(rest_size_, kSampleSize - rest_size_));
    const std::string_view sample(rest_.text(), rest_size_);
    const bool is_text = looks_like_text(sample);
    if (const auto format = identify_format(sample, is_text))
      core::fail(ErrorCode::unsupported, input.name(), "it is {}", *format);
    if (is_text) {
      const std::string_view base = other_base_of(sample.substr(0, sample.find_first_of("\r\n")));
      core::fail(ErrorCode::invalid_data, input.name(),
                 "it is text{}, but --input-format bin means packed rows of bytes",
                 base.empty() ? "" : fmt::format(" in {} that must be decoded first", base));
    }
    if (options.has_point) {
      const std::uint8_t first = sample.empty() ? kEvenPrefix : *rest_.data();
      point_format_ = options.point_format.value_or(format_of(&first));
      point_size_ = ec::point_size(point_format_);
      if (!options.point_format && !is_prefix_of(point_format_, first)) {
        fail_at(input, options,
                {0,
                 "the point does not start with 02, 03 or 04, so its size is unknown; "
                 "if the points are x-only, say so with --point-format"});
      }
    }
    preamble_.row_size = point_size_ + (options.has_scalar ? ec::kScalarSize : 0);
    if (const std::int64_t size = input.size().value_or(0); size % preamble_.row_size != 0)
      fail_at(input, options, {size / preamble_.row_size, explain_rest(size % preamble_.row_size)});
  }

  void read(Batch& batch, const Portion& portion) override {
    // Scalars alone are read straight into the memory that the GPU copies from.
    SecretBuffer& rows = options_.has_point ? packed_ : batch.scalars;
    const bool waits = input_.size() || rest_size_ < preamble_.row_size;
    const std::int64_t wanted =
        waits && !input_.has_ended() ? input_.next_size(batch_size(portion)) : 0;
    rows.reserve(rest_size_ + wanted, options_.has_point ? Device::cpu() : portion.device);
    std::copy_n(rest_.data(), rest_size_, rows.data());
    const std::int64_t size =
        rest_size_ + (wanted > 0 ? input_.read(rows.chars(rest_size_, wanted)) : 0);
    rest_size_ = size % preamble_.row_size;
    std::copy_n(rows.data() + size - rest_size_, rest_size_, rest_.data());

    batch.lines.assign(size / preamble_.row_size, Line::row);
    batch.first_invalid = batch.refusal = std::nullopt;
    batch.is_last = input_.has_ended();
    if (batch.is_last && rest_size_ > 0) batch.refusal = {batch.size(), explain_rest(rest_size_)};
    if (options_.has_point) unpack(batch, portion.device);
  }

  void select(core::Range bytes) override {
    input_.select({core::round_up(bytes.begin, preamble_.row_size),
                   core::round_up(bytes.end, preamble_.row_size)});
    rest_size_ = 0;
  }

 private:
  [[nodiscard]] std::string explain_rest(std::int64_t size) const {
    return fmt::format(
        "the last row has {} of its {} bytes; the input is cut off, or holds other rows", size,
        preamble_.row_size);
  }

  void unpack(Batch& batch, Device device) const {
    batch.points.reserve(batch.size() * kPointSlot);
    if (options_.has_scalar) batch.scalars.reserve(batch.size() * ec::kScalarSize, device);
    const bool is_xonly = point_format_ == ec::Format::xonly;
    for_each_share(batch.size(), kLeastRowsAThread, [&](core::Range share) {
      for (std::int64_t line = share.begin; line < share.end; ++line) {
        const std::uint8_t* const row = packed_.data() + line * preamble_.row_size;
        *batch.point(line) = kEvenPrefix;
        std::copy_n(row, point_size_, batch.point(line) + (is_xonly ? 1 : 0));
        if (options_.has_scalar)
          std::copy_n(row + point_size_, ec::kScalarSize, batch.scalar(line));
        if (!is_xonly && !is_prefix_of(point_format_, *row)) batch.lines[line] = Line::invalid;
      }
    });
    const auto invalid = std::find(batch.lines.begin(), batch.lines.end(), Line::invalid);
    if (invalid == batch.lines.end()) return;
    const char* const prefixes = point_format_ == ec::Format::compressed ? "02 or 03" : "04";
    const Refusal why{invalid - batch.lines.begin(),
                      fmt::format("a point of {} bytes must start with {}", point_size_, prefixes)};
    (options_.marks_invalid ? batch.first_invalid : batch.refusal) = why;
    if (!options_.marks_invalid) batch.lines.erase(invalid, batch.lines.end());
  }

  ec::Format point_format_ = ec::Format::compressed;
  std::int64_t point_size_ = 0;
  SecretBuffer packed_;
  SecretBuffer rest_;  ///< Bytes that have been read, but are in no batch yet.
  std::int64_t rest_size_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_binary(Input& input, const ReadOptions& options) {
  return std::make_unique<BinaryReader>(input, options);
}

}  // namespace griffin::cli
