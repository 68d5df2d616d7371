#include "nn/common/shapes.h"

#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "nn/common/broadcast.h"

namespace griffin::nn {
namespace {

/// All dimensions but the last two.
Dims batch_of(const Dims& shape) {
  return Dims(std::span(shape.begin(), std::max(shape.rank() - 2, 0)));
}

Dims with_last(Dims shape, std::int64_t extent) {
  shape[-1] = extent;
  return shape;
}

}  // namespace

void check_has_dimension(std::string_view operation, const NamedShape& shape) {
  if (shape.dims.rank() > 0) return;
  core::fail(operation, "{} has shape [], but must have a dimension", shape.name);
}

void check_is_matrix(std::string_view operation, const NamedShape& shape) {
  if (shape.dims.rank() == 2) return;
  core::fail(operation, "{} has shape {}, but must have two dimensions", shape.name,
             to_string(shape.dims));
}

void check_weight(std::string_view operation, const NamedShape& x, const NamedShape& weight,
                  std::string_view rows_name) {
  check_has_dimension(operation, x);
  check_is_matrix(operation, weight);
  if (weight.dims[1] == x.dims[-1]) return;
  core::fail(operation, "{} has shape {}, but must be [{}, {}] to match {}'s {}", weight.name,
             to_string(weight.dims), rows_name, x.dims[-1], x.name, to_string(x.dims));
}

void check_is_query(const Dims& q) {
  if (q.rank() == 4 && *std::ranges::min_element(q) >= 0) return;
  core::fail("attention", "q has shape {}, but must be [batch, heads, queries, head_dim]",
             to_string(q));
}

Dims add_shape(const Dims& x, const Dims& y) {
  if (const std::optional<Dims> shape = broadcast_shapes(x, y)) return *shape;
  core::fail("add", "y has shape {}, which does not broadcast with x's {}", to_string(y),
             to_string(x));
}

Dims embedding_shape(const Dims& ids, const Dims& weight) {
  check_is_matrix("embedding", {"weight", weight});
  if (ids.rank() == Dims::kMaxRank) {
    core::fail("embedding", "ids has {} dimensions, which leaves none for the width",
               Dims::kMaxRank);
  }
  std::vector<std::int64_t> shape(ids.begin(), ids.end());
  shape.push_back(weight[1]);
  return Dims(shape);
}

Dims matmul_shape(const Dims& a, const Dims& b) {
  check_has_dimension("matmul", {"a", a});
  check_has_dimension("matmul", {"b", b});
  if (b.rank() == 1 && b[0] != a[-1]) {
    core::fail("matmul", "b has shape {}, but must be [{}] to match a's {}", to_string(b), a[-1],
               to_string(a));
  }
  if (b.rank() > 1 && b[-2] != a[-1]) {
    core::fail("matmul", "b has shape {}, but must be [..., {}, columns] to match a's {}",
               to_string(b), a[-1], to_string(a));
  }
  if (b.rank() == 2) return with_last(a, b[1]);
  const std::optional<Dims> batch = broadcast_shapes(batch_of(a), batch_of(b));
  if (!batch) {
    core::fail("matmul", "b has shape {}, whose batch does not broadcast with that of a's {}",
               to_string(b), to_string(a));
  }
  std::vector<std::int64_t> shape(batch->begin(), batch->end());
  if (a.rank() > 1) shape.push_back(a[-2]);
  if (b.rank() > 1) shape.push_back(b[-1]);
  return Dims(shape);
}

Dims linear_shape(const Dims& x, const Dims& weight) {
  check_weight("linear", {"x", x}, {"weight", weight}, "out_features");
  return with_last(x, weight[0]);
}

Dims attention_shape(const Dims& q, const Dims& k, const Dims& v) {
  check_is_query(q);
  if (k.rank() != 4 || k[0] != q[0] || k[3] != q[3]) {
    core::fail("attention", "k has shape {}, but must be [{}, kv_heads, keys, {}] to match q's {}",
               to_string(k), q[0], q[3], to_string(q));
  }
  if (q[1] != 0 && (k[1] == 0 || q[1] % k[1] != 0)) {
    core::fail("attention", "k has {} heads, which does not divide q's {}", k[1], q[1]);
  }
  if (v.rank() != 4 || with_last(v, k[3]) != k) {
    core::fail("attention", "v has shape {}, but must be [{}, {}, {}, value_dim] to match k's {}",
               to_string(v), k[0], k[1], k[2], to_string(k));
  }
  return with_last(q, v[3]);
}

}  // namespace griffin::nn
