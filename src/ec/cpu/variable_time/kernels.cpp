#include "ec/cpu/variable_time/kernels.h"

#include "ec/cpu/variable_time/fixed_base.h"
#include "ec/cpu/variable_time/variable_base.h"

namespace griffin::ec::cpu::variable_time {

template <class Chains>
void run_batch(const Multiplication& job, const TableView& table, SignedWindows windows,
               void* scratch) {
  const std::span rows(static_cast<Row<Field64<Chains, Timing::variable>>*>(scratch), job.rows);
  if (job.form == Form::variable_base) {
    multiply_batch(job, windows, rows);
  } else {
    add_generator_multiples(job, table, rows);
  }
}

template void run_batch<PortableLimbs>(const Multiplication&, const TableView&, SignedWindows,
                                       void*);
#ifdef GRIFFIN_ADX_LIMBS
template void run_batch<NativeLimbs>(const Multiplication&, const TableView&, SignedWindows, void*);
#endif

}  // namespace griffin::ec::cpu::variable_time
