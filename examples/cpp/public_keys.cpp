// Prints the public keys of the private keys 1, 2 and 3, computed on the best device.
#include <griffin/ec.h>
#include <griffin/error.h>

#include <cstdint>
#include <cstdio>

int main() try {
  using griffin::DType;
  namespace ec = griffin::ec;

  constexpr int kRows = 3;
  std::uint8_t scalars[kRows][32]{};
  for (int row = 0; row < kRows; ++row) scalars[row][31] = row + 1;  // Big-endian.

  std::uint8_t keys[kRows][33];
  ec::Status status[kRows];
  ec::public_keys({scalars, DType::uint8, {kRows, 32}}, {keys, DType::uint8, {kRows, 33}},
                  {status, DType::uint8, {kRows}}, {.devices = {griffin::Device::best()}});

  for (int row = 0; row < kRows; ++row) {
    if (status[row] != ec::Status::ok) throw griffin::Error(to_string(status[row]));
    for (const std::uint8_t byte : keys[row]) std::printf("%02x", byte);
    std::printf("\n");
  }
} catch (const griffin::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
