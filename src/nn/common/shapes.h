/// Checks of shapes alone, which the operators share with griffin/nn/shapes.h.
#pragma once

#include <string_view>

#include "griffin/nn/shapes.h"

namespace griffin::nn {

struct NamedShape {
  std::string_view name;
  const Dims& dims;
};

void check_has_dimension(std::string_view operation, const NamedShape& shape);

void check_is_matrix(std::string_view operation, const NamedShape& shape);

/// That `weight` is [`rows_name`, the last dimension of `x`].
void check_weight(std::string_view operation, const NamedShape& x, const NamedShape& weight,
                  std::string_view rows_name);

/// That attention's `q` is [batch, heads, queries, head_dim].
void check_is_query(const Dims& q);

}  // namespace griffin::nn
