// Sums of groups of points, and checking and encoding points anew, which is a sum of one.
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"

namespace griffin::ec {
namespace {

struct SumPoints {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "sum_points";
  enum Index : std::uint8_t { points, offsets, out, status };
  static constexpr std::array kColumns{ColumnSpec{"points", Type::point, Role::groups},
                                       ColumnSpec{"offsets", Type::offsets, Role::input},
                                       ColumnSpec{"out", Type::point, Role::output},
                                       ColumnSpec{"status", Type::status, Role::output}};
  static constexpr std::array<Form, 0> kForms{};

  static Summation sums(const Job& job) { return job.summation(points, offsets, out, status); }

  static void steps(const Job& job, const Context& context) { context.sum(sums(job)); }
  static void oracle(const Job& job) { reference::sum(sums(job)); }
};

struct Convert {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "convert";
  enum Index : std::uint8_t { points, out, status };
  static constexpr std::array kColumns{ColumnSpec{"points", Type::point, Role::input},
                                       ColumnSpec{"out", Type::point, Role::output},
                                       ColumnSpec{"status", Type::status, Role::output}};
  static constexpr std::array<Form, 0> kForms{};

  static Summation sums(const Job& job) {
    return {.rows = job.rows,
            .points = {.values = job.input(points).data, .width = job.list[points].width},
            .point_format = job.format(points),
            .out_format = job.format(out),
            .out = job.output(out),
            .status = job.statuses(status)};
  }

  static void steps(const Job& job, const Context& context) { context.sum(sums(job)); }
  static void oracle(const Job& job) { reference::sum(sums(job)); }
};

}  // namespace

constinit const Operation kSumPoints = make_operation<SumPoints>();
constinit const Operation kConvert = make_operation<Convert>();

}  // namespace griffin::ec
