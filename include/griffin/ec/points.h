/// Multiplying, adding and encoding points. griffin/ec.h has the rules for every operand.
#pragma once

#include "griffin/ec/types.h"

namespace griffin::ec {

/// out[i] = scalars[i]·G.
/// scalars: [rows, 32]; out: [rows, point_size(options.format)]; status: [rows].
void public_keys(const ConstTensorView& scalars, const TensorView& out, const TensorView& status,
                 const Options& options = {}, const Workspace& workspace = {},
                 StreamView stream = {});

/// out[i] = scalars[i]·points[i].
/// points: [rows, 33, 65 or 32], the width giving their format. Either operand may be a single
/// value with no row dimension, such as [32], which then serves every row.
void multiply(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
              const TensorView& status, const Options& options = {},
              const Workspace& workspace = {}, StreamView stream = {});

/// out[i] = points[i] + scalars[i]·G, with the shapes of `multiply`. Zero is a valid tweak.
void tweak_add(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
               const TensorView& status, const Options& options = {},
               const Workspace& workspace = {}, StreamView stream = {});

/// out[i] = the sum of group i of `points`, in variable time. An empty group's is infinite.
/// points: [values, 33, 65 or 32]; offsets: [rows + 1].
void sum_points(const ConstTensorView& points, const ConstTensorView& offsets,
                const TensorView& out, const TensorView& status, const Options& options = {},
                const Workspace& workspace = {}, StreamView stream = {});

/// out[i] = points[i] in `format`, if it is a point of the curve. In variable time.
void convert(const ConstTensorView& points, Format format, const TensorView& out,
             const TensorView& status, const Options& options = {}, const Workspace& workspace = {},
             StreamView stream = {});

}  // namespace griffin::ec
