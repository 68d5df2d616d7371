// Part of every test program, so that the developer's own tuning file steers neither the tests nor
// the programs that they start.
#include <cstdlib>

namespace {

[[maybe_unused]] const int kTuningOff = setenv("GRIFFIN_TUNING", "off", 1);

}  // namespace
