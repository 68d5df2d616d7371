/// Checking a C function's arguments, and turning them into those of the C++ one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "capi/handle.h"
#include "capi/status.h"
#include "griffin/buffer.h"
#include "griffin/c/runtime.h"
#include "griffin/tensor.h"

namespace griffin::capi {

/// Each member throws an Error that names the function and the argument.
class Call {
 public:
  using Name = std::string_view;

  explicit Call(const char* function) : function_(function) {}

  [[nodiscard]] const char* function() const { return function_; }

  template <class T>
  T& required(Name name, T* pointer) const {
    check_not_null(name, pointer);
    return *pointer;
  }

  [[nodiscard]] std::string_view text(Name name, const char* text) const {
    return &required(name, text);
  }

  /// It may be null if it is empty.
  template <class T>
  [[nodiscard]] std::span<T> array(Name name, T* data, std::int64_t count) const {
    check_array(name, data, count, sizeof(T));
    return {data, static_cast<std::size_t>(count)};
  }

  /// One of the constants from 0 to `last`, which are numbered as the C++ enum's.
  template <class Enum>
  [[nodiscard]] Enum choice(Name name, std::int32_t value, Enum last) const {
    check_range(name, value, 0, static_cast<std::int64_t>(last));
    return static_cast<Enum>(value);
  }

  void check_range(Name name, std::int64_t value, std::int64_t least, std::int64_t most) const;

  [[nodiscard]] Device device(Name name, griffin_device device) const;
  [[nodiscard]] DType dtype(Name name, griffin_dtype dtype) const;
  [[nodiscard]] TensorView tensor(Name name, const griffin_tensor* tensor) const;
  [[nodiscard]] std::optional<TensorView> tensor_or_null(Name name,
                                                         const griffin_tensor* tensor) const;
  [[nodiscard]] Workspace workspace(const griffin_workspace* workspace) const;

  /// A tensor that receives what the C++ function returns as a vector.
  [[nodiscard]] float* host_floats(Name name, const griffin_tensor* tensor,
                                   const Dims& shape) const;

  /// A struct that can grow, of any release. The fields that an earlier one lacks are zero, and
  /// those that a later one adds must be. Null gives all zeros.
  template <class Struct>
  [[nodiscard]] Struct read(Name name, const Struct* given) const {
    Struct known{};
    if (given != nullptr) read_struct(name, given, &known, sizeof known);
    return known;
  }

  /// Fills as much of such a struct as the caller has, with zeros for what a later release adds.
  template <class Struct>
  void write(Name name, Struct* given, const Struct& known) const {
    write_struct(name, given, &known, sizeof known);
  }

  template <class Object>
  [[nodiscard]] Object& object(Name name, const void* handle) const {
    return checked<Object>(name, handle)->object;
  }

  template <class Object>
  void destroy(Name name, void* handle) const {
    if (handle != nullptr) delete checked<Object>(name, handle);
  }

  /// Where a new handle goes. It is null until then, so that it can be freed after a failure.
  template <class Opaque>
  [[nodiscard]] Opaque*& new_handle(Name name, Opaque** result) const {
    return required(name, result) = nullptr;
  }

 private:
  template <class Object>
  Handle<Object>* checked(Name name, const void* handle) const {
    check_kind(name, handle, &Handle<Object>::identity);
    return static_cast<Handle<Object>*>(static_cast<AnyHandle*>(const_cast<void*>(handle)));
  }

  void check_not_null(Name name, const void* pointer) const;
  void check_array(Name name, const void* data, std::int64_t count, std::size_t size) const;
  void check_kind(Name name, const void* handle, const void* kind) const;
  void check_reach(Name name, const TensorView& view) const;
  void check_place(Name name, const void* data, Device device) const;
  [[nodiscard]] std::size_t size_of(Name name, const void* given) const;
  void read_struct(Name name, const void* given, void* known, std::size_t known_size) const;
  void write_struct(Name name, void* given, const void* known, std::size_t known_size) const;

  const char* function_;
};

/// The whole body of a C function, which no exception leaves.
template <class Work>
griffin_status guard(const char* function, const Work& work) {
  try {
    work(Call(function));
    return GRIFFIN_OK;
  } catch (...) {
    return report_current_exception(function);
  }
}

/// For an option whose zero stands for the default.
template <class T>
std::optional<T> unless_zero(T value) {
  return value == 0 ? std::nullopt : std::optional(value);
}

griffin_device to_c(Device device);

inline griffin_dtype to_c(DType dtype) { return GRIFFIN_FLOAT32 + static_cast<int>(dtype); }

}  // namespace griffin::capi
