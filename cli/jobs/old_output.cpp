#include "cli/jobs/old_output.h"

#include "cli/curve/input_guard.h"
#include "cli/read/formats.h"
#include "cli/read/masked.h"
#include "cli/read/record.h"
#include "cli/read/text.h"
#include "core/atomic_file.h"
#include "core/fail.h"

namespace griffin::cli {
namespace {

bool is_result_row(Record row, Operation operation) {
  if (!row.cells.empty() && row.cells.front().escape != 0)
    row.cells.erase(row.cells.begin());  // An ID.
  if (operation == Operation::scan)
    return row.cells.size() == 3 && is_point(row[0]) && is_point(row[2]);
  if (row.cells.size() != 1) return false;
  return row[0] == "invalid" ||
         (operation == Operation::verify ? row[0] == "valid" : is_point(row[0]));
}

}  // namespace

void protect_inputs(const CurveCommand& command) {
  const std::string& path = command.output;
  if (!could_have_fed_a_pipe(command) || path == "-" || !core::AtomicFile::can_replace(path))
    return;
  Input old(path);
  if (old.size().value_or(0) == 0) return;
  Text text(old);
  text.extend(kSampleSize);
  Masked masked;
  Record first;
  first.read(masked.assign(text.window(), Spelling::hex), ',', /*is_final=*/true);
  if (is_result_row(first, command.operation)) return;
  core::fail(path,
             "it is no earlier result in hex, and may be what feeds the pipe; to replace it, "
             "remove it first");
}

}  // namespace griffin::cli
