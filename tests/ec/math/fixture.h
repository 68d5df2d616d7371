/// Running a probe on each implementation of the arithmetic.
#pragma once

#include <cstddef>
#include <ostream>
#include <vector>

#include "core/gpu.h"
#include "ec/cpu/field64.h"
#include "ec/math/field32.h"
#include "ec/math/probes.h"
#include "ec/support/numbers.h"
#include "support/devices.h"

namespace griffin::test {

/// Modulo 2^(32·N), so a negative value comes out in two's complement.
template <int N = ec::kWords>
ec::Words<N> to_words(const Number& value) {
  ec::Words<N> words{};
  mpz_export(words.data(), nullptr, -1, sizeof(ec::Word), 0, 0,
             mod(value, power_of_two(32 * N)).get_mpz_t());
  return words;
}

template <std::size_t N>
Number to_number(const std::array<ec::Word, N>& words) {
  Number value;
  mpz_import(value.get_mpz_t(), N, -1, sizeof(ec::Word), 0, 0, words.data());
  return value;
}

/// 0 for 0.
inline Number inverse_mod_p(const Number& value) {
  Number inverse;
  return mpz_invert(inverse.get_mpz_t(), value.get_mpz_t(), kP.get_mpz_t()) != 0 ? inverse : 0;
}

template <class Probe, class Field>
std::vector<typename Probe::Output> probe_host(const std::vector<typename Probe::Input>& inputs) {
  std::vector<typename Probe::Output> outputs(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    Probe::template run<Outlined<Field>>(inputs[i], outputs[i]);
  return outputs;
}

/// For a probe that uses no field.
template <class Probe>
std::vector<typename Probe::Output> probe_device(Device device,
                                                 const std::vector<typename Probe::Input>& inputs) {
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) return probe_gpu<Probe>(inputs, ec::Timing::constant);
  }
  return probe_host<Probe, ec::VariableTimeField32>(inputs);
}

enum class FieldKind { field32, field64_portable, field64_native, cuda };

struct FieldCase {
  FieldKind kind;
  ec::Timing timing;

  friend void PrintTo(const FieldCase& field, std::ostream* out) {
    *out << std::array{"field32", "field64_portable", "field64_native",
                       "cuda"}[static_cast<int>(field.kind)]
         << (field.timing == ec::Timing::variable ? "_variable_time" : "");
  }
};

inline std::vector<FieldCase> every_field() {
  std::vector<FieldCase> fields;
  for (const FieldKind kind : {FieldKind::field32, FieldKind::field64_portable,
                               FieldKind::field64_native, FieldKind::cuda}) {
    fields.insert(fields.end(), {{kind, ec::Timing::constant}, {kind, ec::Timing::variable}});
  }
  return fields;
}

/// Instantiate it with GRIFFIN_ON_EVERY_FIELD.
class FieldTest : public testing::TestWithParam<FieldCase> {
 protected:
  void SetUp() override {
    if (GetParam().kind == FieldKind::field64_native && !ec::cpu::NativeLimbs::is_supported()) {
      GTEST_SKIP() << "this processor lacks " << ec::cpu::NativeLimbs::kName;
    }
    skip_without(device());
  }

  template <class Probe>
  static std::vector<typename Probe::Output> probe(const std::vector<typename Probe::Input>& in) {
    if constexpr (core::kCudaBuilt) {
      if (device().is_cuda()) return probe_gpu<Probe>(in, GetParam().timing);
    }
    return GetParam().timing == ec::Timing::constant ? probe_cpu<Probe, ec::Timing::constant>(in)
                                                     : probe_cpu<Probe, ec::Timing::variable>(in);
  }

 private:
  template <class Probe, ec::Timing timing>
  static auto probe_cpu(const std::vector<typename Probe::Input>& in) {
    using ec::cpu::Field64;
    switch (GetParam().kind) {
      case FieldKind::field64_portable:
        return probe_host<Probe, Field64<ec::cpu::PortableLimbs, timing>>(in);
      case FieldKind::field64_native:
        return probe_host<Probe, Field64<ec::cpu::NativeLimbs, timing>>(in);
      default:
        return probe_host<Probe, ec::Field32<timing>>(in);
    }
  }

  static Device device() {
    return GetParam().kind == FieldKind::cuda ? Device::cuda() : Device::cpu();
  }
};

}  // namespace griffin::test

#define GRIFFIN_ON_EVERY_FIELD(suite)                                 \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(every_field()), \
                           testing::PrintToStringParamName())
