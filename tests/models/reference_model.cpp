#include "reference_model.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

namespace griffin::test {
namespace {

using Vector = ReferenceModel::Vector;
using Tensor = std::vector<float>;

constexpr std::size_t kHidden = TinyModel::kHidden;
constexpr std::size_t kHeadDim = TinyModel::kHeadDim;

template <class Addend>
Vector plus(Vector x, const Addend& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += y[i];
  return x;
}

Vector slice(const Vector& x, std::size_t first, std::size_t count) {
  return {x.data() + first, x.data() + first + count};
}

/// The weight is [out, in].
Vector linear(const Vector& x, const Tensor& weight) {
  Vector y(weight.size() / x.size());
  for (std::size_t out = 0; out < y.size(); ++out) {
    y[out] = std::inner_product(x.begin(), x.end(), &weight[out * x.size()], 0.0);
  }
  return y;
}

/// The weight is [in, out].
Vector conv1d(const Vector& x, const Tensor& weight, const Tensor& bias) {
  Vector y(bias.begin(), bias.end());
  for (std::size_t in = 0; in < x.size(); ++in) {
    for (std::size_t out = 0; out < y.size(); ++out) y[out] += x[in] * weight[in * y.size() + out];
  }
  return y;
}

Vector rms_norm(Vector x, const Tensor& weight, double eps) {
  const double rms =
      std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / kHidden + eps);
  for (std::size_t i = 0; i < kHidden; ++i) x[i] *= weight[i] / rms;
  return x;
}

Vector layer_norm(Vector x, const Tensor& weight, const Tensor& bias) {
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / kHidden;
  for (double& value : x) value -= mean;
  return plus(rms_norm(x, weight, 1e-5), bias);
}

Vector gelu(Vector x) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  for (double& v : x) v *= (1 + std::tanh(slope * (v + 0.044715 * v * v * v))) / 2;
  return x;
}

Vector swiglu(const Vector& gate, Vector up) {
  for (std::size_t i = 0; i < up.size(); ++i) up[i] *= gate[i] / (1 + std::exp(-gate[i]));
  return up;
}

/// A head's two halves are the real and imaginary parts of what is turned.
Vector rope(Vector x, std::size_t position) {
  constexpr std::size_t kHalf = kHeadDim / 2;
  for (std::size_t i = 0; i < kHalf; ++i) {
    const double frequency = std::pow(10000, -static_cast<double>(i) / kHalf);
    const std::complex turn = std::polar(1.0, static_cast<double>(position) * frequency);
    for (std::size_t at = i; at < x.size(); at += kHeadDim) {
      const std::complex turned = std::complex(x[at], x[at + kHalf]) * turn;
      x[at] = turned.real();
      x[at + kHalf] = turned.imag();
    }
  }
  return x;
}

}  // namespace

Vector ReferenceModel::next(models::Token token) {
  const std::size_t position = keys_[0].size();
  return model_.family() == Family::gpt2 ? next_gpt2(token, position) : next_llama(token, position);
}

Vector ReferenceModel::row(const std::string& table, std::size_t index) const {
  const float* const first = &model_.tensor(table).at(index * kHidden);
  return {first, first + kHidden};
}

Vector ReferenceModel::attend(int layer, const Vector& q, const Vector& k, const Vector& v) {
  keys_[layer].push_back(k);
  values_[layer].push_back(v);
  Vector out(q.size());
  for (std::size_t head = 0; head < q.size(); head += kHeadDim) {
    const std::size_t kv_head = head % k.size();
    Vector weights;
    for (const Vector& key : keys_[layer]) {
      const double score = std::inner_product(&q[head], &q[head] + kHeadDim, &key[kv_head], 0.0);
      weights.push_back(std::exp(score / std::sqrt(kHeadDim)));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (std::size_t j = 0; j < weights.size(); ++j) {
      const double share = weights[j] / total;
      const Vector& value = values_[layer][j];
      for (std::size_t i = 0; i < kHeadDim; ++i) out[head + i] += share * value[kv_head + i];
    }
  }
  return out;
}

Vector ReferenceModel::next_gpt2(models::Token token, std::size_t position) {
  const auto apply = [&](auto function, const Vector& x, const std::string& name) {
    return function(x, model_.tensor(name + ".weight"), model_.tensor(name + ".bias"));
  };
  Vector x = plus(row("wte.weight", token), row("wpe.weight", position));
  for (int layer = 0; layer < TinyModel::kLayers; ++layer) {
    const std::string at = "h." + std::to_string(layer) + ".";
    const Vector qkv = apply(conv1d, apply(layer_norm, x, at + "ln_1"), at + "attn.c_attn");
    const Vector attended = attend(layer, slice(qkv, 0, kHidden), slice(qkv, kHidden, kHidden),
                                   slice(qkv, 2 * kHidden, kHidden));
    x = plus(x, apply(conv1d, attended, at + "attn.c_proj"));
    const Vector wide = gelu(apply(conv1d, apply(layer_norm, x, at + "ln_2"), at + "mlp.c_fc"));
    x = plus(x, apply(conv1d, wide, at + "mlp.c_proj"));
  }
  return linear(apply(layer_norm, x, "ln_f"), model_.tensor("wte.weight"));
}

Vector ReferenceModel::next_llama(models::Token token, std::size_t position) {
  const auto norm = [&](const Vector& x, const std::string& name) {
    return rms_norm(x, model_.tensor(name + ".weight"), 1e-6);
  };
  Vector x = row("model.embed_tokens.weight", token);
  for (int layer = 0; layer < TinyModel::kLayers; ++layer) {
    const std::string at = "model.layers." + std::to_string(layer) + ".";
    const auto project = [&](const Vector& input, const std::string& name) {
      return linear(input, model_.tensor(at + name + "_proj.weight"));
    };
    Vector y = norm(x, at + "input_layernorm");
    const Vector attended =
        attend(layer, rope(project(y, "self_attn.q"), position),
               rope(project(y, "self_attn.k"), position), project(y, "self_attn.v"));
    x = plus(x, project(attended, "self_attn.o"));
    y = norm(x, at + "post_attention_layernorm");
    x = plus(x, project(swiglu(project(y, "mlp.gate"), project(y, "mlp.up")), "mlp.down"));
  }
  return linear(norm(x, "model.norm"), model_.tensor("lm_head.weight"));
}

}  // namespace griffin::test
