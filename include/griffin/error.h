#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace griffin {

/// The kind of a failure, for a caller that acts on it. The numbers never change.
enum class ErrorCode : std::uint8_t {
  invalid_argument = 1,    ///< The call is wrong: a shape, a type, a value out of range.
  unsupported = 2,         ///< The input is valid, but Griffin does not implement it.
  invalid_data = 3,        ///< A file is damaged, or is not in the format that it should be.
  io = 4,                  ///< The system could not open, read or write a file.
  out_of_memory = 5,       ///< On the host or on a GPU.
  device_unavailable = 6,  ///< There is no such GPU, or no driver or library that can run it.
  device_failure = 7,      ///< A CUDA call or a kernel failed.
  check_failed = 8,        ///< A result failed Griffin's own check of it.
};

/// Every failure in the library. The message names the operation, the argument and its value,
/// as in "swiglu_mlp: up has 12 rows, but gate has 16". It never holds a private key.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_ = ErrorCode::invalid_argument;
};

}  // namespace griffin
