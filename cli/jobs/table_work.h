/// verify, recover and scan.
#pragma once

#include <memory>

#include "cli/curve/plan.h"
#include "cli/curve/shared_operands.h"
#include "cli/curve/work.h"
#include "cli/jobs/table_layout.h"

namespace griffin::cli {

std::unique_ptr<Work> make_table_work(const CurveCommand& command, const SharedOperands& shared,
                                      Plan& plan);

/// What those share.
class TableWork : public Work {
 public:
  std::unique_ptr<Reader> open(Input& input) override;
  Formatted format(const Item& item) override {
    return formatter_.format(item.batch, item.results);
  }

 protected:
  /// `fields` have no columns yet. They take the command's, in order.
  TableWork(const CurveCommand& command, Plan& plan, std::vector<FieldSpec> fields,
            bool has_groups = false);

  static ConstTensorView view_of(const Field& field, std::int64_t width) {
    return {field.bytes.data(), DType::uint8, {field.rows(), width}};
  }

  /// The library takes points of one format, but a file may mix them. Those are then compressed, in
  /// place. Returns their width.
  static std::int64_t unify_points(Field& points);

  /// Room for as many statuses.
  TensorView statuses(std::int64_t rows);

  /// Marks the row invalid, or unless `marks` ends the batch before it. Returns whether to go on.
  static bool reject(TableBatch& batch, std::int64_t row, ec::Status status, bool marks);

  const CurveCommand& command_;
  Plan& plan_;
  TableSpec spec_;
  Formatter formatter_;
  std::vector<ec::Status> status_;
};

}  // namespace griffin::cli
