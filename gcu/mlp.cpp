// The fused MLP, as a sequence of steps that each multiply by one tile of weights.
//
// For a tile of rows and a tile of the intermediate dimension, gate and up are summed in L1 along
// the hidden dimension and activated there. Their product with down is then added to the output, a
// hidden tile at a time. A block's threads take the steps together, so that thread 0 can fetch each
// tile of weights into shared memory once for all of them.
#include "activation.h"
#include "gcu.h"
#include "launch.h"
#include "tile_product.h"
#include "transfers.h"

namespace griffin::gcu {

constexpr int kMlpTile = kMlpSide * kMlpSide;

/// A tile's place along one dimension.
struct Interval {
  int start;
  int size;
};

/// The tile at `start`. It is whole vectors wide, or else the scalar tail, which is less than one.
__device__ __forceinline__ Interval tile_at(int start, int total) {
  const int size = smaller(total - start, kMlpSide);
  return {start, size < kLanes ? size : size / kLanes * kLanes};
}

/// A row-major matrix in global memory.
struct Matrix {
  float* data;
  int rows;
  int columns;
};

__device__ __forceinline__ tops::event load_window(tops_dte_ctx_t& context, Address to, Matrix from,
                                                   Interval rows, Interval columns) {
  int whole[] = {from.rows, from.columns};
  int shape[] = {rows.size, columns.size};
  int offsets[] = {rows.start, columns.start};
  tops::mdspan destination(to.space, to.data, shape);
  tops::mdspan source(tops::Global, from.data, whole);
  return tops::slice_async(context, destination, source, offsets);
}

__device__ __forceinline__ tops::event store_window(tops_dte_ctx_t& context, Matrix to, float* from,
                                                    Interval rows, Interval columns) {
  int whole[] = {to.rows, to.columns};
  int shape[] = {rows.size, columns.size};
  int offsets[] = {rows.start, columns.start};
  tops::mdspan destination(tops::Global, to.data, whole);
  tops::mdspan source(tops::Private, from, shape);
  return tops::deslice_async(context, destination, source, offsets);
}

enum class Weight { gate, up, down };

struct Step {
  Weight weight;
  int pass;
  Interval intermediate;
  Interval hidden;
  int weight_slot;
  int rows_slot;  // Up keeps gate's, to use the same input tile.
};

__device__ __forceinline__ Step step_after(Step step, const MlpPlan& plan) {
  step.weight_slot ^= 1;
  if (step.weight == Weight::gate) {
    step.weight = Weight::up;
    return step;
  }
  step.rows_slot ^= 1;
  const int hidden = step.hidden.start + step.hidden.size;
  const bool hidden_ends = hidden == plan.hidden;
  step.hidden = tile_at(hidden_ends ? 0 : hidden, plan.hidden);
  if (step.weight == Weight::up) {
    step.weight = hidden_ends ? Weight::down : Weight::gate;
  } else if (hidden_ends) {
    const int intermediate = step.intermediate.start + step.intermediate.size;
    const bool pass_ends = intermediate == plan.intermediate;
    step.weight = Weight::gate;
    step.intermediate = tile_at(pass_ends ? 0 : intermediate, plan.intermediate);
    if (pass_ends) ++step.pass;
  }
  return step;
}

struct MlpOperands {
  Matrix gate;
  Matrix up;
  Matrix down;
  Matrix input;   // The thread's own rows
  Matrix output;  // Likewise
};

template <int kAccumulators>
class MlpThread {
 public:
  __device__ MlpThread(const MlpOperands& operands, const MlpPlan& plan, float* shared, float* l1)
      : operands_(operands), plan_(plan), shared_(shared), l1_(l1) {}

  /// While a step is computed, the next is on its way to L1 and the one after to shared memory.
  __device__ void run() {
    Step step{Weight::gate, 0, tile_at(0, plan_.intermediate), tile_at(0, plan_.hidden), 0, 0};
    Step next = step_after(step, plan_);
    share(step);
    advance(step, next);
    while (step.pass < plan_.passes) {
      const Step later = step_after(next, plan_);
      advance(next, later);
      compute(step);
      step = next;
      next = later;
    }
    for (Pending& store : stores_) store.finish();
  }

 private:
  /// Finishes every load in flight, and starts those of the two steps to come. After the barrier,
  /// next's weights are in shared memory, and no thread is still reading the other slot.
  __device__ void advance(const Step& next, const Step& later) {
    weight_load_.finish();
    rows_load_.finish();
    shared_load_.finish();
    __syncthreads();
    share(later);
    request(next);
  }

  __device__ void share(const Step& step) {
    if (threadIdx.x != 0 || step.pass >= plan_.passes || plan_.intermediate == 0) return;
    const Address to{tops::Shared, shared_ + step.weight_slot * kMlpTile};
    if (step.weight == Weight::down) {
      shared_load_.start(
          load_window(load_contexts_[0], to, operands_.down, step.intermediate, step.hidden));
    } else {
      const Matrix from = step.weight == Weight::gate ? operands_.gate : operands_.up;
      shared_load_.start(load_window(load_contexts_[0], to, from, step.hidden, step.intermediate));
    }
  }

  __device__ void request(const Step& step) {
    const Interval rows = rows_of(step);
    if (rows.size <= 0) return;
    if (plan_.intermediate > 0) {
      weight_load_.start(copy_async(load_contexts_[1], {tops::Private, weight_tile(step)},
                                    {tops::Shared, shared_ + step.weight_slot * kMlpTile},
                                    step.hidden.size * step.intermediate.size));
    }
    if (step.weight == Weight::up) return;
    // Both slots are reused between an output tile's store and its next load, so that has landed.
    stores_[step.rows_slot].finish();
    if (step.weight == Weight::down && step.intermediate.start == 0) return;
    const Matrix from = step.weight == Weight::gate ? operands_.input : operands_.output;
    rows_load_.start(
        load_window(load_contexts_[2], {tops::Private, rows_tile(step)}, from, rows, step.hidden));
  }

  __device__ void compute(const Step& step) {
    const Interval rows = rows_of(step);
    if (rows.size <= 0) return;
    float* gate = l1_;
    float* up = l1_ + kMlpTile;
    if (step.weight != Weight::down) {
      multiply<kAccumulators>({step.weight == Weight::gate ? gate : up, rows_tile(step),
                               weight_tile(step), rows.size, step.hidden.size,
                               step.intermediate.size, step.hidden.start > 0});
      return;
    }
    if (step.hidden.start == 0) activate<true>(gate, up, rows.size * step.intermediate.size);
    multiply<kAccumulators>({rows_tile(step), gate, weight_tile(step), rows.size,
                             step.intermediate.size, step.hidden.size,
                             step.intermediate.start > 0});
    stores_[step.rows_slot].start(store_window(store_contexts_[step.rows_slot], operands_.output,
                                               rows_tile(step), rows, step.hidden));
  }

  /// The size is not positive once the thread has run out of rows.
  __device__ Interval rows_of(const Step& step) const {
    if (step.pass >= plan_.passes) return {};
    const int start = step.pass * plan_.tile_rows;
    return {start, smaller(plan_.tile_rows, operands_.input.rows - start)};
  }
  __device__ float* weight_tile(const Step& step) const {
    return l1_ + (2 + step.weight_slot) * kMlpTile;
  }
  __device__ float* rows_tile(const Step& step) const {
    return l1_ + (4 + step.rows_slot) * kMlpTile;
  }

  const MlpOperands& operands_;
  const MlpPlan& plan_;
  float* shared_;
  float* l1_;
  Contexts<3> load_contexts_;
  Contexts<2> store_contexts_;
  Pending shared_load_;
  Pending weight_load_;
  Pending rows_load_;
  Pending stores_[2];
};

template <int kAccumulators>
__global__ void mlp_kernel(float* gate, float* up, float* down, float* input, float* output,
                           MlpPlan plan) {
  extern __shared__ float shared_memory[];
  __local__ __valigned__ float l1[kMlpBuffers * kMlpTile];
  const int* range = plan.rows.starts + blockIdx.x * blockDim.x + threadIdx.x;
  const int rows = range[1] - range[0];
  const MlpOperands operands{{gate, plan.hidden, plan.intermediate},
                             {up, plan.hidden, plan.intermediate},
                             {down, plan.intermediate, plan.hidden},
                             {input + range[0] * plan.hidden, rows, plan.hidden},
                             {output + range[0] * plan.hidden, rows, plan.hidden}};
  MlpThread<kAccumulators>(operands, plan, shared_memory, l1).run();
}

void launch_mlp(const MlpPlan& plan, float* gate, float* up, float* down, float* input,
                float* output) {
  constexpr int kSharedBytes = 2 * kMlpTile * sizeof(float);
  const int blocks = plan.rows.blocks;
  const int threads = plan.rows.threads;
  if (threads <= kFewThreads) {
    GRIFFIN_GCU_LAUNCH(mlp_kernel<kAccumulatorsOfFewThreads>, blocks, threads, kSharedBytes)
    (gate, up, down, input, output, plan);
  } else {
    GRIFFIN_GCU_LAUNCH(mlp_kernel<kAccumulatorsOfManyThreads>, blocks, threads, kSharedBytes)
    (gate, up, down, input, output, plan);
  }
}

}  // namespace griffin::gcu

void GCU_MLP(float* __restrict gate, float* __restrict up, float* __restrict down,
             float* __restrict input, float* __restrict output, int seq_len, int hidden,
             int intermediate) {
  namespace gcu = griffin::gcu;
  gcu::check_size("GCU_MLP: seq_len", seq_len);
  gcu::check_size("GCU_MLP: hidden", hidden);
  gcu::check_size("GCU_MLP: intermediate", intermediate);
  const std::int64_t weights = std::int64_t{hidden} * intermediate;
  const std::int64_t activations = std::int64_t{seq_len} * hidden;
  gcu::check_array("GCU_MLP: gate", gate, weights);
  gcu::check_array("GCU_MLP: up", up, weights);
  gcu::check_array("GCU_MLP: down", down, weights);
  gcu::check_array("GCU_MLP: input", input, activations);
  gcu::check_array("GCU_MLP: output", output, activations);
  if (activations == 0) return;
  gcu::launch_mlp(gcu::plan_mlp(seq_len, hidden, intermediate), gate, up, down, input, output);
}
