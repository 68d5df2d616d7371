#include "call.h"

#include <string>
#include <utility>

#include "fail.h"
#include "griffin/error.h"
#include "numpy.h"

namespace griffin::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr std::size_t kUsualOperands = 8;

// Both live as long as the process.
nb::handle error_type;
nb::handle framework_of_type;

constexpr nb::dlpack::dtype dlpack_type(Code code, std::uint8_t bits) {
  return {static_cast<std::uint8_t>(code), bits, 1};
}

constexpr std::pair<nb::dlpack::dtype, DType> kDTypes[] = {
    {dlpack_type(Code::Float, 32), DType::float32},
    {dlpack_type(Code::Float, 16), DType::float16},
    {dlpack_type(Code::Bfloat, 16), DType::bfloat16},
    {dlpack_type(Code::UInt, 8), DType::uint8},
    {dlpack_type(Code::Int, 32), DType::int32},
    {dlpack_type(Code::Int, 64), DType::int64},
    {dlpack_type(Code::Bool, 8), DType::boolean}};

nb::object framework_of(nb::handle array) { return framework_of_type(array.type()); }

StreamView stream_of(nb::handle framework, Device device) {
  return reinterpret_cast<void*>(
      nb::cast<std::uintptr_t>(framework.attr("stream")(device.index())));
}

nb::tuple to_tuple(const Dims& dims) {
  auto values = nb::steal<nb::tuple>(PyTuple_New(dims.rank()));
  if (!values.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < dims.rank(); ++axis) {
    PyTuple_SetItem(values.ptr(), axis, nb::int_(dims[axis]).release().ptr());
  }
  return values;
}

std::string dtype_name(nb::handle array) {
  return nb::str(nb::getattr(array, "dtype", nb::str("of an unknown type"))).c_str();
}

std::optional<Device> device_of(const nb::dlpack::dltensor& tensor) {
  switch (tensor.device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      return Device::cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      return Device::cuda(tensor.device.device_id);
    default:
      return std::nullopt;
  }
}

/// The result is not valid if `source` cannot be had as a `Tensor`.
template <class Tensor>
nb::ndarray<nb::ro> import_as(nb::handle source) {
  Tensor tensor;
  nb::try_cast(source, tensor, /*convert=*/false);
  return nb::ndarray<nb::ro>(tensor);
}

/// Whether the producer says that it made a copy, which nanobind does not ask.
bool is_copy(nb::handle source) {
  struct VersionedHeader {  // How DLPack's DLManagedTensorVersioned begins.
    std::uint32_t version[2];
    void* context;
    void (*deleter)(void*);
    std::uint64_t flags;
  };
  constexpr std::uint64_t kIsCopied = 2;
  constexpr const char* kName = "dltensor_versioned";
  if (PyCapsule_IsValid(source.ptr(), kName) == 0) return false;
  const auto* header = static_cast<VersionedHeader*>(PyCapsule_GetPointer(source.ptr(), kName));
  return (header->flags & kIsCopied) != 0;
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    // PyUnicode_FromFormat mends text that is not UTF-8.
    const auto message = nb::steal(PyUnicode_FromFormat("%s", error.what()));
    const auto raised = error_type(message, nb::arg("code") = static_cast<int>(error.code()));
    PyErr_SetObject(error_type.ptr(), raised.ptr());
  }
}

}  // namespace

void prepare_calls() {
  error_type = nb::object(nb::module_::import_("griffin._types").attr("Error")).release();
  framework_of_type =
      nb::object(nb::module_::import_("griffin._frameworks").attr("framework_of")).release();
  nb::register_exception_translator(translate);
}

Call::Call(const char* operation, const char* lead_name, nb::handle lead)
    : operation_(operation),
      lead_(lead),
      lead_view_(borrow(lead_name, lead, Access::read)),
      lead_is_plain_tensor_(plain_tensors_.are_served()) {
  if (lead_view_.device.is_cpu()) return;
  if (lead_is_plain_tensor_) {
    stream_ = PlainTensors::stream(lead_view_.device);
    return;
  }
  const nb::object framework = framework_of(lead);
  stream_ = stream_of(framework, lead_view_.device);
  waits_ = !nb::cast<bool>(framework.attr("has_streams"));
}

ConstTensorView Call::input(const char* name, nb::handle array) {
  if (array.is(lead_)) return lead_view_;
  return operand(name, array, Access::read);
}

std::optional<ConstTensorView> Call::optional_input(const char* name,
                                                    const std::optional<Array>& array) {
  if (!array) return std::nullopt;
  return input(name, *array);
}

TensorView Call::output(const char* name, nb::handle array) {
  return operand(name, array, Access::write);
}

Call::Result Call::result(DType dtype, const Dims& shape, const std::optional<Lead>& out) {
  if (out) return {*out, output("out", *out)};
  const auto array = nb::borrow<Lead>(empty(dtype, shape));
  return {array, borrow("out", array, Access::fill)};
}

nb::object Call::empty(DType dtype, const Dims& shape) const {
  if (lead_is_plain_tensor_ && dtype == lead_view_.dtype) {
    const bool alike = shape == lead_view_.shape && lead_view_.strides == contiguous_strides(shape);
    return alike ? PlainTensors::empty_like(lead_) : PlainTensors::empty(lead_, to_tuple(shape));
  }
  if (is_plain_numpy(lead_)) return numpy_empty(to_tuple(shape), dtype);
  return framework_of(lead_).attr("empty")(lead_, to_tuple(shape), name_of(dtype));
}

TensorView Call::operand(const char* name, nb::handle array, Access access) {
  const TensorView view = borrow(name, array, access);
  if (view.device.is_cpu() || (lead_is_plain_tensor_ && PlainTensors::includes(array))) return view;
  if (const nb::object framework = framework_of(array); !framework.is(framework_of(lead_))) {
    // It fills, reads and frees the array in the order of another stream.
    const StreamView its_stream = stream_of(framework, view.device);
    const WithoutGil released;
    synchronize(view.device, its_stream);
    waits_ = true;
  }
  return view;
}

TensorView Call::borrow(const char* name, nb::handle array, Access access) {
  if (const auto tensor = access == Access::fill
                              ? plain_tensors_.borrow_new(array)
                              : plain_tensors_.borrow(array, access == Access::write)) {
    return view_of(name, array, *tensor);
  }
  if (const auto view = numpy_view(array, access == Access::write)) return *view;
  const nb::object source = exported(name, array, access);
  if (access != Access::read && is_copy(source)) {
    fail(operation_, "{} was exported as a copy, so it cannot be written", name);
  }
  nb::ndarray<nb::ro> tensor = access == Access::write ? import_as<nb::ndarray<>>(source)
                                                       : import_as<nb::ndarray<nb::ro>>(source);
  if (!tensor.is_valid() && import_as<nb::ndarray<nb::ro>>(source).is_valid()) {
    fail(operation_, "{} is read-only", name);
  }
  if (!tensor.is_valid()) {
    fail(operation_, "{} is {}, in a layout or of a type that DLPack cannot describe", name,
         dtype_name(array));
  }
  const TensorView view = view_of(name, array,
                                  {.data = const_cast<void*>(tensor.data()),
                                   .device = {tensor.device_type(), tensor.device_id()},
                                   .ndim = static_cast<std::int32_t>(tensor.ndim()),
                                   .dtype = tensor.dtype(),
                                   .shape = const_cast<std::int64_t*>(tensor.shape_ptr()),
                                   .strides = const_cast<std::int64_t*>(tensor.stride_ptr())});
  borrowed_.reserve(kUsualOperands);
  borrowed_.push_back(std::move(tensor));
  return view;
}

TensorView Call::view_of(const char* name, nb::handle array,
                         const nb::dlpack::dltensor& tensor) const {
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  if (rank > Dims::kMaxRank) {
    fail(operation_, "{} has {} dimensions, but the limit is {}", name, rank, Dims::kMaxRank);
  }
  const std::optional<Device> device = device_of(tensor);
  if (!device) fail(operation_, "{} is on neither the CPU nor a CUDA GPU", name);
  return {static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          dtype_of(name, array, tensor.dtype), Dims(std::span(tensor.shape, rank)),
          Dims(std::span(tensor.strides, rank)), *device};
}

nb::object Call::exported(const char* name, nb::handle array, Access access) const {
  const nb::object framework = framework_of(array);
  if (framework.is_none()) {
    throw nb::type_error(fmt::format("{}: {} is of type {}, but must be an array", operation_, name,
                                     nb::inst_name(array).c_str())
                             .c_str());
  }
  try {
    if (access == Access::fill) return framework.attr("export_new")(array);
    return framework.attr("export")(array, access == Access::write);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    nb::raise_from(error, error_type, "%s: %s cannot be used: %s", operation_, name,
                   nb::str(error.value()).c_str());
  }
}

DType Call::dtype_of(const char* name, nb::handle array, nb::dlpack::dtype dtype) const {
  for (const auto& [theirs, ours] : kDTypes) {
    if (dtype == theirs) return ours;
  }
  const std::string actual = dtype_name(array);
  if (actual == "bfloat16" && dtype.bits == 16) return DType::bfloat16;  // See NumPy.export.
  fail(operation_,
       "{} is {}, but Griffin has only float32, float16, bfloat16, uint8, int32, int64 and bool",
       name, actual);
}

}  // namespace griffin::python
