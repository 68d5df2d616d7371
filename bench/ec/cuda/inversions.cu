#include <random>
#include <vector>

#include "bench/ec/cuda/ceilings.h"
#include "bench/timing.h"
#include "core/cuda/launch.h"
#include "ec/cuda/batch_inverse.cuh"
#include "ec/math/powers.h"
#include "griffin/buffer.h"
#include "griffin/error.h"

namespace griffin::bench {
namespace {

using ec::VariableTimeField32;
using ec::cuda::kBlockThreads;

enum class Method { fermat, safegcd, block };

template <Method kMethod>
__global__ void __launch_bounds__(kBlockThreads)
    invert_kernel(const VariableTimeField32* in, VariableTimeField32* out) {
  const unsigned i = blockIdx.x * kBlockThreads + threadIdx.x;
  if constexpr (kMethod == Method::fermat) out[i] = ec::invert_by_fermat(in[i]);
  if constexpr (kMethod == Method::safegcd) out[i] = ec::invert_variable_time(in[i]);
  if constexpr (kMethod == Method::block) out[i] = ec::cuda::invert_across_block(in[i]);
}

struct Contender {
  const char* name;
  void (*kernel)(const VariableTimeField32*, VariableTimeField32*);
};

}  // namespace

void run_inversions(Device device, const Report& report) {
  if (!device.is_cuda()) return;
  const core::cuda::DeviceScope scope("bench", device);
  const unsigned blocks = device_info(device).processors;
  std::vector<VariableTimeField32> values(std::size_t{blocks} * kBlockThreads);
  std::mt19937 random(std::random_device{}());
  for (VariableTimeField32& value : values) {
    for (ec::Word& word : value.words) word = random();
  }
  const Dims bytes{static_cast<std::int64_t>(values.size() * sizeof(VariableTimeField32))};
  Buffer in(bytes[0], device);
  copy({values.data(), DType::uint8, bytes}, in.view(DType::uint8, bytes));

  for (const auto& [name, kernel] :
       {Contender{"Fermat, one a thread", invert_kernel<Method::fermat>},
        Contender{"safegcd, one a thread", invert_kernel<Method::safegcd>},
        Contender{"safegcd, one a block", invert_kernel<Method::block>}}) {
    Buffer out(bytes[0], device);
    const auto work = [&, name = name, kernel = kernel](StreamView stream) {
      core::cuda::launch({.operation = "bench",
                          .kernel = name,
                          .grid = blocks,
                          .block = kBlockThreads,
                          .stream = stream},
                         kernel, static_cast<const VariableTimeField32*>(in.data()),
                         static_cast<VariableTimeField32*>(out.data()));
    };
    const Measurement measured =
        measure_alone(device, work, {.clock = Clock::graph, .calls_per_round = 20});

    std::vector<VariableTimeField32> inverses(values.size());
    copy(out.view(DType::uint8, bytes), {inverses.data(), DType::uint8, bytes});
    synchronize(device);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!is_zero(values[i] * inverses[i] - ec::one<VariableTimeField32>())) {
        throw Error(std::string("inversions: a wrong result from ") + name);
      }
    }
    report({.benchmark = "inversions",
            .detail = name,
            .size = std::ssize(values),
            .unit = "Minverses/s",
            .measured = measured,
            .rate = static_cast<double>(values.size()) / measured.seconds.median * 1e-6,
            .verified = "every inverse times its value is one, on the host"});
  }
}

}  // namespace griffin::bench
