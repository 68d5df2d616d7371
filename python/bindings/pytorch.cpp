#include "pytorch.h"

namespace griffin::python {
namespace {

/// DLPack's table of C functions, in its major version 1.
struct ExchangeApi {
  std::uint32_t major, minor;
  const void* older_version;
  const void* owning_functions[3];
  int (*describe)(void* array, nb::dlpack::dltensor* tensor);
  int (*current_stream)(std::int32_t device_type, std::int32_t device_id, void** stream);
};

/// What `use_pytorch` was given or found. It all lives as long as the process.
struct {
  const ExchangeApi* api = nullptr;
  nb::handle tensor_type, parameter_type;
  nb::handle mode, mark_written, empty_like;
  nb::handle requires_grad, is_neg, storage_offset, untyped_storage, nbytes, new_empty;  // Names.
} pytorch;

void use_pytorch(nb::handle torch, nb::handle mode, nb::handle mark_written) {
  const auto keep = [](nb::object object) { return object.release(); };
  const nb::object capsule =
      nb::getattr(torch.attr("Tensor"), "__dlpack_c_exchange_api__", nb::none());
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return;  // An older PyTorch.
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  if (api->major != 1 || api->describe == nullptr) return;
  pytorch = {.api = api,
             .tensor_type = keep(torch.attr("Tensor")),
             .parameter_type = keep(torch.attr("nn").attr("Parameter")),
             .mode = mode.inc_ref(),
             .mark_written = mark_written.inc_ref(),
             .empty_like = keep(torch.attr("empty_like")),
             .requires_grad = PyUnicode_InternFromString("requires_grad"),
             .is_neg = PyUnicode_InternFromString("is_neg"),
             .storage_offset = PyUnicode_InternFromString("storage_offset"),
             .untyped_storage = PyUnicode_InternFromString("untyped_storage"),
             .nbytes = PyUnicode_InternFromString("nbytes"),
             .new_empty = PyUnicode_InternFromString("new_empty")};
}

std::optional<nb::dlpack::dltensor> describe(nb::handle array) {
  nb::dlpack::dltensor tensor;
  if (pytorch.api->describe(array.ptr(), &tensor) == 0) return tensor;
  PyErr_Clear();  // Such as a sparse tensor.
  return std::nullopt;
}

/// PyTorch hands out the storage's address plus the offset, without asking what lies there.
bool has_storage(nb::handle array, const nb::dlpack::dltensor& tensor) {
  std::int64_t span = 1;  // PyTorch has no negative strides.
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] == 0) return true;
    span += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  const std::int64_t item = tensor.dtype.bits / 8;
  const auto offset = nb::cast<std::int64_t>(array.attr(pytorch.storage_offset)());
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  if (address <= static_cast<std::uintptr_t>(offset * item)) return false;
  const nb::object storage = array.attr(pytorch.untyped_storage)();
  return (offset + span) * item <= nb::cast<std::int64_t>(storage.attr(pytorch.nbytes)());
}

}  // namespace

bool PlainTensors::includes(nb::handle array) {
  return array.type().is(pytorch.tensor_type) || array.type().is(pytorch.parameter_type);
}

std::optional<nb::dlpack::dltensor> PlainTensors::borrow(nb::handle array, bool writing) {
  if (!includes(array)) return std::nullopt;
  if (mode_ == Mode::unknown) mode_ = static_cast<Mode>(nb::cast<int>(pytorch.mode()));
  if (mode_ == Mode::traced) return std::nullopt;
  if (mode_ == Mode::with_gradients && nb::cast<bool>(array.attr(pytorch.requires_grad))) {
    return std::nullopt;
  }
  const auto tensor = describe(array);
  if (!tensor || nb::cast<bool>(array.attr(pytorch.is_neg)()) || !has_storage(array, *tensor)) {
    return std::nullopt;
  }
  if (writing) pytorch.mark_written(array);
  return tensor;
}

std::optional<nb::dlpack::dltensor> PlainTensors::borrow_new(nb::handle array) const {
  return are_served() && includes(array) ? describe(array) : std::nullopt;
}

StreamView PlainTensors::stream(Device device) {
  void* stream = nullptr;
  if (pytorch.api->current_stream(nb::device::cuda::value, device.index(), &stream) != 0) {
    throw nb::python_error();
  }
  return stream;
}

nb::object PlainTensors::empty_like(nb::handle tensor) { return pytorch.empty_like(tensor); }

nb::object PlainTensors::empty(nb::handle like, const nb::tuple& shape) {
  return like.attr(pytorch.new_empty)(shape);
}

void bind_pytorch(nb::module_& module) { module.def("use_pytorch", use_pytorch); }

}  // namespace griffin::python
