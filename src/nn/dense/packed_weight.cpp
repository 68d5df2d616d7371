#include "core/arguments.h"
#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/staging.h"
#include "nn/dense/cpu/backend.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kPackedWeight = "PackedWeight";

Buffer pack(const ConstTensorView& weight, StreamView stream) {
  check_operands(kPackedWeight, {{"weight", weight}}, {});
  check_is_matrix(kPackedWeight, {"weight", weight});
  if (weight.device.is_cpu()) {
    return cpu::pack_panels(StagedInput(kPackedWeight, weight, weight.dtype, stream).matrix());
  }
  // A GPU's copy engine does its own rearranging, so dense rows are all that it needs.
  Buffer dense(core::size_in_bytes(weight), weight.device);
  copy_strided(kPackedWeight, weight, dense.view(weight.dtype, weight.shape), stream);
  return dense;
}

}  // namespace

PackedWeight::PackedWeight(const ConstTensorView& weight, StreamView stream)
    : shape_(weight.shape),
      dtype_(weight.dtype),
      memory_(std::make_shared<const Buffer>(pack(weight, stream))) {}

}  // namespace griffin::nn
