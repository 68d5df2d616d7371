// Sums of groups of points, and the silent-payment matching of ops/matching.h. Most of the work is
// the square root of each point, and groups differ in size. So a block owns a run of groups,
// numbers their points by a prefix sum (Hillis and Steele, 1986), and deals those to its threads
// evenly.
#include "core/cuda/launch.h"
#include "ec/cuda/columns.cuh"
#include "ec/cuda/groups.h"
#include "ec/ops/matching.h"

namespace griffin::ec::cuda {
namespace {

using PublicField = VariableTimeField32;

constexpr int kThreads = 128;

__device__ std::int64_t first_row_of_block() { return std::int64_t{blockIdx.x} * kThreads; }

/// The points of a block's groups, numbered from 0. Each thread brings one group.
class BlockPoints {
 public:
  using Storage = std::int64_t[kThreads];

  struct Origin {
    std::int64_t row;
    std::int64_t place;  ///< Within its group.
  };

  /// The whole block constructs it together.
  __device__ BlockPoints(std::int64_t group_size, Storage& ends) : ends_(ends) {
    std::int64_t end = ends[threadIdx.x] = group_size;
    for (unsigned distance = 1; distance < kThreads; distance *= 2) {
      __syncthreads();
      if (threadIdx.x >= distance) end += ends[threadIdx.x - distance];
      __syncthreads();
      ends[threadIdx.x] = end;
    }
    __syncthreads();
  }

  [[nodiscard]] __device__ std::int64_t size() const { return ends_[kThreads - 1]; }

  [[nodiscard]] __device__ core::Range of(int thread) const {
    return {thread > 0 ? ends_[thread - 1] : 0, ends_[thread]};
  }

  [[nodiscard]] __device__ Origin find(std::int64_t number) const {
    int thread = 0;
    for (int step = kThreads / 2; step > 0; step /= 2) {
      if (ends_[thread + step - 1] <= number) thread += step;
    }
    return {first_row_of_block() + thread, number - of(thread).begin};
  }

 private:
  Storage& ends_;
};

__global__ void __launch_bounds__(kThreads) convert_kernel(const __grid_constant__ Summation job) {
  const std::int64_t row = first_row_of_block() + threadIdx.x;
  if (row >= job.rows) return;
  Affine<PublicField> point;
  const bool valid = decode_point(job.points[row], job.point_format, point);
  job.finish(row, valid ? Status::ok : Status::invalid_point, point);
}

/// In turns, every thread decodes a point into shared memory, and then adds those of its own group.
__global__ void __launch_bounds__(kThreads) sum_kernel(const __grid_constant__ Summation job) {
  __shared__ BlockPoints::Storage storage;
  __shared__ TableEntry decoded[kThreads];  // An invalid point is all zeros.
  const std::int64_t row = first_row_of_block() + threadIdx.x;
  const BlockPoints points(row < job.rows ? job.points.of(row).size() : 0, storage);

  Jacobian<PublicField> sum{};
  bool valid = true;
  for (std::int64_t first = 0; first < points.size(); first += kThreads) {
    if (first + threadIdx.x < points.size()) {
      const BlockPoints::Origin origin = points.find(first + threadIdx.x);
      const std::uint8_t* const bytes = job.points[job.points.offsets[origin.row] + origin.place];
      Affine<PublicField> point;
      if (!decode_point(bytes, job.point_format, point)) point = {};
      store_entry(decoded + threadIdx.x, to_entry(point));
    }
    __syncthreads();
    const core::Range own = points.of(threadIdx.x);
    for (std::int64_t i = max(own.begin, first); i < min(own.end, first + kThreads); ++i) {
      const TableEntry entry = load_entry(decoded + (i - first));
      valid = valid && !is_zero(entry.y);
      sum = add_any_variable_time(sum, to_point<PublicField>(entry));
    }
    __syncthreads();
  }
  if (row >= job.rows) return;
  job.finish(row, job.verdict(row, valid, is_zero(sum.z)),
             to_affine(sum, invert_variable_time(sum.z)));
}

/// Each output has an inversion of its own, which costs less than half as much as its square root.
__global__ void __launch_bounds__(kThreads)
    constant_time_matching_kernel(const __grid_constant__ Matching job) {
  using Field = Field32<Timing::constant>;
  __shared__ BlockPoints::Storage storage;
  const std::int64_t own_row = first_row_of_block() + threadIdx.x;
  const bool has_candidate = own_row < job.rows && job.status[own_row] == Status::ok;
  const BlockPoints outputs(has_candidate ? job.outputs.of(own_row).size() : 0, storage);

  for (std::int64_t number = threadIdx.x; number < outputs.size(); number += kThreads) {
    const auto [row, place] = outputs.find(number);
    const std::int64_t index = job.outputs.offsets[row] + place;
    bool matched = job.is_candidate(row, index);
    Word label = 0;
    Affine<PublicField> decoded;
    if (!matched && job.label_count > 0 &&
        decode_point(job.outputs[index], job.output_format, decoded)) {
      const Affine<Field> output{{decoded.x.words}, {decoded.y.words}};
      const Field inverse = invert(output.x - job.candidate<Field>(row).x);
      label = job.find_label(output, job.candidate<Field>(row), inverse);
      matched = label != 0;
    }
    if (matched) atomicMin(job.matches + row, match_of(place, label));
  }
}

core::cuda::Launch launch_for(std::int64_t rows, std::string_view kernel, const Context& context) {
  return {.operation = context.operation,
          .kernel = kernel,
          .grid = static_cast<unsigned>(core::ceil_div(rows, kThreads)),
          .block = kThreads,
          .stream = context.stream};
}

}  // namespace

void launch_sums(const Summation& job, const Context& context) {
  const bool grouped = job.points.offsets != nullptr;
  core::cuda::launch(launch_for(job.rows, grouped ? "sums" : "convert points", context),
                     grouped ? sum_kernel : convert_kernel, job);
}

void launch_matching(const Matching& job, const Context& context) {
  core::cuda::launch(launch_for(job.rows, "matching, constant time", context),
                     constant_time_matching_kernel, job);
}

}  // namespace griffin::ec::cuda
