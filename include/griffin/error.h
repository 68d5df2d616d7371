#pragma once

#include <stdexcept>

namespace griffin {

/// Every failure in the library. The message names the operation, the argument and its value,
/// as in "swiglu_mlp: up has 12 rows, but gate has 16". It never holds a private key.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace griffin
