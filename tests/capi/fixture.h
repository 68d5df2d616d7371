/// One valid call of a C function, from which the wrong ones are made.
///
/// The C API adds no arithmetic, so its results are held to the C++ API's, bit for bit. That is a
/// second copy of the library here, which the other tests hold to independent references.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

#include "griffin/griffin.h"
#include "griffin/tensor.h"
#include "support/devices.h"

namespace griffin::test {

using Bytes = std::vector<std::uint8_t>;

/// The same memory as C++ and as C describe it.
struct Operand : TensorView {
  operator const griffin_tensor*() const { return &described; }

  griffin_tensor described;
  griffin_buffer* buffer;
  Bytes initial;
};

struct Argument {
  enum class Kind : std::uint8_t {
    other,
    constant,
    count,
    device,
    handle,
    options,
    info,
    pointer,
    workspace
  };

  template <class T>
  explicit Argument(T value) {
    std::memcpy(&bits, &value, sizeof(T));
    using Pointee = std::remove_pointer_t<T>;
    if constexpr (std::is_same_v<T, std::int32_t>) {
      kind = Kind::constant;
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      kind = Kind::count;
    } else if constexpr (std::is_same_v<T, griffin_device>) {
      kind = Kind::device;
    } else if constexpr (std::is_same_v<T, const griffin_workspace*>) {
      kind = Kind::workspace;
    } else if constexpr (!std::is_pointer_v<T> || std::is_same_v<T, griffin_stream>) {
      kind = Kind::other;
    } else if constexpr (requires { value->struct_size; }) {
      kind = std::is_const_v<Pointee> ? Kind::options : Kind::info;
    } else {
      kind = requires { sizeof(Pointee); }
      ? Kind::pointer : Kind::handle;
    }
  }

  template <class T>
  [[nodiscard]] T as() const {
    T value;
    std::memcpy(&value, &bits, sizeof(T));
    return value;
  }

  Kind kind;
  std::uint64_t bits = 0;
};

/// A function, and arguments that can be changed without knowing their types.
struct Invocation {
  template <class... Types>
  Invocation(const char* name, griffin_status (*function)(Types...),
             std::type_identity_t<Types>... values)
      : name(name),
        arguments{Argument(values)...},
        function(reinterpret_cast<void (*)()>(function)),
        invoke([](const Invocation& self) {
          return unpack<Types...>(self, std::index_sequence_for<Types...>{});
        }) {}

  template <class... Types, std::size_t... kIndex>
  static griffin_status unpack(const Invocation& self, std::index_sequence<kIndex...> /*all*/) {
    return reinterpret_cast<griffin_status (*)(Types...)>(self.function)(
        self.arguments[kIndex].template as<Types>()...);
  }

  const char* name;
  std::vector<Argument> arguments;
  void (*function)();
  griffin_status (*invoke)(const Invocation&);
};

#define C_CALL(function, ...) ::griffin::test::Invocation(#function, function, __VA_ARGS__)

/// What is particular to a function.
struct Rules {
  std::vector<std::size_t> nullable{};  ///< The positions of pointers that may be null.
  std::vector<std::size_t> ignored{};   ///< Of those whose null changes what the rest mean.
  std::function<void()> after{};        ///< Frees what a call has made.
};

template <class Struct>
Struct sized() {
  Struct value{};
  value.struct_size = sizeof value;
  return value;
}

void expect_ok(griffin_status status);
void expect_error(griffin_status status, const char* text,
                  griffin_status expected = GRIFFIN_ERROR_INVALID_ARGUMENT);

class CTest : public DeviceTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// These last until the end of the next `check`, whose call must take each of them.
  Operand& operand(DType dtype, const Dims& shape, const void* values, Device place = device());
  Operand& floats(const Dims& shape);
  Operand& filled(const Dims& shape, float value);
  Operand& integers(const Dims& shape, const std::vector<std::int64_t>& values);
  Operand& bytes(const Dims& shape, const Bytes& values);
  Operand& output(const Dims& shape, DType dtype = DType::float32, Device place = device());

  /// Call it right after the C++ function, on the same operands. The C one must leave the same in
  /// them. Then each argument, and each operand's description, is made wrong in turn.
  void check(const Invocation& call, const Rules& rules = {});

  Bytes contents(const Operand& operand);

  griffin_device c_device_{};
  griffin_stream stream_ = nullptr;
  griffin_workspace workspace_{};
  std::mt19937 random_{1};

 private:
  struct Outcome {
    griffin_status status;
    std::vector<Bytes> contents;
  };

  std::vector<Bytes> all_contents();
  void reset();
  void free_operands();
  Outcome run(const Invocation& call);
  Outcome run_with(Invocation call, std::size_t position, const Argument& argument);
  void expect_refusal(const Outcome& outcome, const char* fault);
  void spoil_argument(const Invocation& call, std::size_t position);
  void resize_options(const Invocation& call, std::size_t position);
  void resize_info(const Invocation& call, std::size_t position);
  void spoil_operand(const Invocation& call, griffin_tensor& tensor);
  void vary_operand(const Invocation& call, griffin_tensor& tensor);

  std::deque<Operand> operands_;
  griffin_buffer* scratch_ = nullptr;
  griffin_ec_table* stranger_ = nullptr;  ///< With `scratch_`, a handle of the wrong kind.
  Rules rules_;
};

}  // namespace griffin::test
