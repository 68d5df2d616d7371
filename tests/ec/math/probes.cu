#include "core/cuda/launch.h"
#include "core/partition.h"
#include "ec/math/field32.h"
#include "ec/math/probes.h"
#include "support/guarded_buffer.h"

namespace griffin::test {
namespace {

constexpr int kThreads = 64;

template <class Probe, ec::Timing timing>
__global__ void probe_kernel(const typename Probe::Input* inputs, typename Probe::Output* outputs,
                             std::int64_t count) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < count) Probe::template run<Outlined<ec::Field32<timing>>>(inputs[i], outputs[i]);
}

}  // namespace

template <class Probe>
std::vector<typename Probe::Output> probe_gpu(const std::vector<typename Probe::Input>& inputs,
                                              ec::Timing timing) {
  using Input = typename Probe::Input;
  using Output = typename Probe::Output;
  const auto count = static_cast<std::int64_t>(inputs.size());
  GuardedBuffer in(inputs, Device::cuda());
  GuardedBuffer out(count * std::int64_t{sizeof(Output)}, Device::cuda());
  const auto blocks = static_cast<unsigned>(core::ceil_div(count, kThreads));
  core::cuda::launch({.operation = "test", .kernel = "probe", .grid = blocks, .block = kThreads},
                     timing == ec::Timing::constant ? probe_kernel<Probe, ec::Timing::constant>
                                                    : probe_kernel<Probe, ec::Timing::variable>,
                     static_cast<const Input*>(in.data()), static_cast<Output*>(out.data()), count);
  return out.read<Output>();
}

#define GRIFFIN_INSTANTIATE(Probe) \
  template std::vector<Probe::Output> probe_gpu<Probe>(const std::vector<Probe::Input>&, ec::Timing)

GRIFFIN_INSTANTIATE(FieldProbe);
GRIFFIN_INSTANTIATE(PowerProbe);
GRIFFIN_INSTANTIATE(GroupProbe);
GRIFFIN_INSTANTIATE(XyzzSumProbe);
GRIFFIN_INSTANTIATE(MultiplyProbe);
GRIFFIN_INSTANTIATE(BytesProbe);
GRIFFIN_INSTANTIATE(ScalarProbe);
GRIFFIN_INSTANTIATE(RecodingProbe);
GRIFFIN_INSTANTIATE(WindowsProbe);

}  // namespace griffin::test
