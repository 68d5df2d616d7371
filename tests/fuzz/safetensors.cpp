// A file is either refused with an Error, or every tensor in it can be read.
#include "models/io/safetensors.h"

#include <string>

#include "griffin/error.h"
#include "memory_file.h"

namespace {

using griffin::DType;

void read_everything(const std::string& contents) {
  griffin::models::StoredTensors tensors;
  try {
    tensors = griffin::models::open_safetensors(griffin::test::memory_file(contents));
  } catch (const griffin::Error&) {
    return;
  }
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.dtype) continue;
    // Sized by the shape, as the loader's memory is.
    std::size_t count = 1;
    for (const std::int64_t extent : tensor.shape) count *= extent;
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      std::vector<std::byte> values(count * element_size(dtype));
      tensor.read(dtype, values.data());
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string input(data, size);
  read_everything(input);
  // Most mutations would only spoil the header's length. So try the first line as the header too.
  const std::uint64_t length = std::min(input.find('\n'), size);
  read_everything(std::string(reinterpret_cast<const char*>(&length), sizeof length) + input);
  return 0;
}
