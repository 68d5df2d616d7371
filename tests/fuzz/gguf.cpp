// A file is either refused with an Error, or its metadata are JSON and every matrix can be read.
#include "models/io/gguf.h"

#include "griffin/error.h"
#include "memory_file.h"
#include "models/io/gguf_blocks.h"

namespace {

namespace models = griffin::models;

void read_matrix(const models::StoredWeight& weight) {
  // Sized by the shape, as the loader's memory is.
  const std::int64_t rows = weight.shape[0];
  const std::int64_t columns = weight.shape[1];
  if (weight.format) {
    models::HostCodes codes(*weight.format, rows, columns);
    weight.read(codes, 0);
  } else {
    std::vector<float> values(rows * columns);
    weight.read(griffin::DType::float32, values.data());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string path = griffin::test::memory_file({data, size});
  models::StoredTensors tensors;
  std::string metadata;
  try {
    tensors = models::open_gguf(path).tensors;
    metadata = models::read_gguf_metadata(path);
  } catch (const griffin::Error&) {
    return 0;
  }
  static_cast<void>(griffin::core::Json::parse("fuzz", metadata, path));
  for (const auto& [name, tensor] : tensors) {
    if (tensor.shape.size() != 2 || tensor.bytes == 0)
      continue;  // The loader takes no such matrix.
    read_matrix(tensor.dtype ? models::StoredWeight(name, tensor)
                             : models::ggml_blocks(name, tensor));
  }
  return 0;
}
