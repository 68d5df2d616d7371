#include "rows.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "fail.h"
#include "griffin/ec/points.h"
#include "numpy.h"

namespace griffin::python {
namespace {

constexpr std::int64_t kRowsBetweenSignalChecks = 4096;
constexpr std::int64_t kXonly = point_size(ec::Format::xonly);
constexpr std::int64_t kCompressed = point_size(ec::Format::compressed);
constexpr std::int64_t kUncompressed = point_size(ec::Format::uncompressed);

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr());
}

bool is_one_value(nb::handle object) {
  PyObject* const pointer = object.ptr();
  return PyBytes_Check(pointer) || PyByteArray_Check(pointer) || PyMemoryView_Check(pointer) ||
         PyUnicode_Check(pointer) || is_integer(object);
}

}  // namespace

Rows::WipedBuffer::~WipedBuffer() {
  if (written > 0) explicit_bzero(data(), written);
}

std::uint8_t* Rows::WipedBuffer::append(std::int64_t width) {
  return static_cast<std::uint8_t*>(data()) + std::exchange(written, written + width);
}

bool Rows::is_plain(nb::handle object) {
  return !is_plain_numpy(object) &&
         (is_list(object) || is_one_value(object) || ArrowColumn::is_one(object));
}

Rows::Rows(const char* operation, const Spec& spec, nb::handle object, Call& call, bool tolerant)
    : operation_(operation),
      spec_(spec),
      tolerant_(tolerant),
      view_(is_plain(object) ? encode(object) : gather(call.input(spec.name, object))) {}

/// Any other array that is not contiguous is left for the library to refuse.
ConstTensorView Rows::gather(const ConstTensorView& array) {
  const int rank = array.shape.rank();
  if (array.is_contiguous() || array.device.is_cuda() || array.dtype != DType::uint8 || rank > 2) {
    return array;
  }
  copy_ = Buffer(array.numel());
  const std::int64_t width = array.shape[-1];
  const std::int64_t rows = array.numel() / width;
  const std::int64_t pitch = array.strides[0];
  const std::int64_t step = array.strides[-1];
  const auto* const from = static_cast<const std::uint8_t*>(array.data);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (row % kRowsBetweenSignalChecks == 0) check_signals();
    copy_secret(copy_.append(width), from + row * pitch, width, step);
  }
  return copy_.view(DType::uint8, array.shape);
}

template <class Visit>
void Rows::for_each_cell(const Visit& visit) const {
  std::int64_t row = 0;
  const auto take = [&](const Cell& cell) {
    if (row % kRowsBetweenSignalChecks == 0) check_signals();
    visit(row++, cell);
  };
  if (arrow_) {
    return arrow_->for_each(
        [&](std::optional<ArrowColumn::Value> value) { take(Cell(value, arrow_->is_text())); });
  }
  for (const nb::handle value : list_) {
    if (row == size_) break;
    take(Cell(value));
  }
  // A signal handler or an `__index__` may have changed it, or let another thread do so.
  if (row != size_ || row != static_cast<std::int64_t>(nb::len(list_))) {
    fail(operation_, "{} changed its length while it was read", spec_.name);
  }
}

ConstTensorView Rows::encode(nb::handle object) {
  const bool is_single = !is_list(object) && is_one_value(object);
  if (is_single || is_list(object)) {
    list_ = is_single ? nb::make_tuple(object) : nb::borrow(object);
    size_ = static_cast<std::int64_t>(nb::len(list_));
  } else {
    size_ = arrow_.emplace(operation_, spec_.name, object).size();
    if (const auto packed = arrow_->packed()) {
      return {packed->data(), DType::uint8, {size_, std::ssize(*packed) / size_}};
    }
  }

  const std::int64_t width = choose_width();
  copy_ = Buffer(offsets_.empty() ? size_ * width : offsets_.back());
  for_each_cell([&](std::int64_t row, const Cell& cell) {
    const std::int64_t size = offsets_.empty() ? width : offsets_[row + 1] - offsets_[row];
    encode_cell(row, cell, copy_.append(size), size);
  });
  if (!their_rows_.empty()) compress_the_rest();

  if (!offsets_.empty()) return copy_.view(DType::uint8, {offsets_.back()});
  if (spec_.kind == Kind::integers)
    return copy_.view(DType::int64, is_single ? Dims{} : Dims{size_});
  return copy_.view(DType::uint8, is_single ? Dims{width} : Dims{size_, width});
}

bool Rows::is_point_size(std::int64_t size) const {
  const bool takes_xonly = spec_.kind == Kind::points || spec_.kind == Kind::ecdsa_keys;
  if (!takes_xonly && spec_.kind != Kind::full_points) return false;
  return size == kCompressed || size == kUncompressed || (size == kXonly && takes_xonly);
}

std::int64_t Rows::choose_width() {
  if (spec_.kind == Kind::scalars) return ec::kScalarSize;
  if (spec_.kind == Kind::integers) return sizeof(std::int64_t);
  if (spec_.kind == Kind::bytes) return spec_.size;

  const bool any_size = spec_.kind == Kind::messages;
  std::optional<std::int64_t> common;
  bool mixed = false;
  if (any_size) offsets_.push_back(0);
  for_each_cell([&](std::int64_t /*row*/, const Cell& cell) {
    if (any_size) offsets_.push_back(offsets_.back() + cell.size());
    if (!any_size && !is_point_size(cell.size())) return;
    mixed = mixed || common.value_or(cell.size()) != cell.size();
    common = cell.size();
  });
  if (!mixed) offsets_.clear();
  return mixed ? kCompressed : common.value_or(kCompressed);
}

void Rows::encode_cell(std::int64_t row, const Cell& cell, std::uint8_t* to, std::int64_t width) {
  const bool is_null = cell.type() == Cell::Type::null;
  if (!is_null && (spec_.kind == Kind::integers || cell.type() == Cell::Type::other)) {
    if (spec_.kind == Kind::integers && cell.write_int64(to)) return;
    if (spec_.kind == Kind::scalars && cell.write_scalar(to)) return;
    const char* const wanted = spec_.kind == Kind::integers  ? "int"
                               : spec_.kind == Kind::scalars ? "int, bytes or hex"
                                                             : "bytes or hex";
    throw nb::type_error(fmt::format("{}: row {} of {} is of type {}, but must be {}", operation_,
                                     row, spec_.name, cell.type_name(), wanted)
                             .c_str());
  }
  if (!is_null && cell.size() == width && cell.write(to)) return;
  if (width == kCompressed && is_point_size(cell.size()) && encode_as_compressed(row, cell, to))
    return;
  std::fill_n(to, width, 0);
  if (!tolerant_) refuse(row, cell, width);
  faults_.push_back({row, is_null ? ec::Status::missing : ec::Status::malformed});
}

bool Rows::encode_as_compressed(std::int64_t row, const Cell& cell, std::uint8_t* to) {
  if (cell.size() == kXonly) {
    to[0] = 2;
    return cell.write(to + 1);
  }
  std::array<std::uint8_t, kUncompressed> point{};
  if (!cell.write(point.data())) return false;
  if (spec_.kind == Kind::ecdsa_keys && point[0] == 6 + point.back() % 2) point[0] = 4;
  uncompressed_.insert(uncompressed_.end(), point.begin(), point.end());
  their_rows_.push_back(row);
  return true;
}

/// The library does it, since a y must be checked before it is dropped. A wrong one gives zeros.
void Rows::compress_the_rest() {
  const std::int64_t count = std::ssize(their_rows_);
  std::vector<std::uint8_t> compressed(count * kCompressed);
  std::vector<std::uint8_t> status(count);
  run_interruptibly([&](const WithoutGil& /*released*/) {
    ec::convert({uncompressed_.data(), DType::uint8, {count, kUncompressed}},
                ec::Format::compressed, {compressed.data(), DType::uint8, {count, kCompressed}},
                {status.data(), DType::uint8, {count}});
  });
  for (std::int64_t i = 0; i < count; ++i) {
    std::copy_n(&compressed[i * kCompressed], kCompressed,
                static_cast<std::uint8_t*>(copy_.data()) + their_rows_[i] * kCompressed);
  }
}

void Rows::refuse(std::int64_t row, const Cell& cell, std::int64_t width) {
  if (cell.type() == Cell::Type::null) fail(operation_, "row {} of {} is null", row, spec_.name);
  if (cell.size() == width || is_point_size(cell.size())) {
    fail(operation_, "row {} of {} is text that is not pairs of hex digits", row, spec_.name);
  }
  const std::string wanted = is_point_size(kXonly)        ? "33, 65 or 32"
                             : is_point_size(kCompressed) ? "33 or 65"
                                                          : std::to_string(width);
  fail(operation_, "row {} of {} has {}{} bytes, but must have {}", row, spec_.name,
       cell.type() == Cell::Type::hex ? "the hex digits of " : "", cell.size(), wanted);
}

}  // namespace griffin::python
