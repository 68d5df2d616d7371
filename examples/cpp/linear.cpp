// Runs y = x·weightᵀ on the best device, and prints y.
#include <griffin/error.h>
#include <griffin/nn.h>

#include <cstdio>

int main() try {
  using griffin::Buffer, griffin::DType;

  const float host_x[3] = {1, 2, 3};
  const float host_weight[2][3] = {{1, 0, -1}, {2, 2, 2}};
  float host_y[2];

  const griffin::Device device = griffin::Device::best();
  const griffin::Stream stream(device);
  Buffer x_memory(sizeof host_x, device);
  Buffer weight_memory(sizeof host_weight, device);
  Buffer y_memory(sizeof host_y, device);
  const auto x = x_memory.view(DType::float32, {3});
  const auto weight = weight_memory.view(DType::float32, {2, 3});
  const auto y = y_memory.view(DType::float32, {2});

  griffin::copy({host_x, x.dtype, x.shape}, x, stream);
  griffin::copy({host_weight, weight.dtype, weight.shape}, weight, stream);
  griffin::nn::linear(x, weight, /*bias=*/{}, y, /*options=*/{}, /*workspace=*/{}, stream);
  griffin::copy(y, {host_y, y.dtype, y.shape}, stream);
  stream.synchronize();

  std::printf("%g %g\n", host_y[0], host_y[1]);
} catch (const griffin::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
