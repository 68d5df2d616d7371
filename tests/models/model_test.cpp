// The C++ interface, and each device and type against the CPU in float32. The Python tests hold
// that to an independent forward pass, and try the damaged folders.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>

#include "griffin/models.h"
#include "support/devices.h"

namespace griffin::test {
namespace {

using models::Model;
using models::Token;
using Tokens = std::vector<Token>;

constexpr int kVocabulary = 101;
constexpr int kHidden = 128;
constexpr int kWide = 192;
constexpr int kPositions = 2200;

/// A folder with a random model of two layers.
class TinyModel {
 public:
  explicit TinyModel(bool gpt2)
      : folder_(fmt::format("{}griffin-{}-{}", testing::TempDir(), getpid(), gpt2)) {
    create_directory(folder_);
    std::ofstream(folder_ / "config.json") << fmt::format(
        R"({{"model_type": "{}", "vocab_size": {}, "hidden_size": {}, "num_hidden_layers": 2,
             "num_attention_heads": 2, "num_key_value_heads": 1, "n_inner": {wide},
             "intermediate_size": {wide}, "max_position_embeddings": {positions}}})",
        gpt2 ? "gpt2" : "llama", kVocabulary, kHidden, fmt::arg("wide", kWide),
        fmt::arg("positions", kPositions));
    gpt2 ? add_gpt2() : add_llama();
    header_.back() = '}';
    const std::uint64_t length = header_.size();
    std::ofstream file(folder_ / "model.safetensors");
    file.write(reinterpret_cast<const char*>(&length), sizeof length) << header_;
    file.write(reinterpret_cast<const char*>(values_.data()), 4 * std::ssize(values_));
  }
  TinyModel(const TinyModel&) = delete;
  TinyModel& operator=(const TinyModel&) = delete;
  ~TinyModel() { remove_all(folder_); }

  [[nodiscard]] Model load(Device device, DType dtype = DType::float32) const {
    return Model(folder_, {.device = device, .dtype = dtype});
  }

 private:
  void add(const std::string& name, const std::vector<int>& shape, float mean = 0) {
    const std::size_t start = values_.size();
    std::normal_distribution<float> normal(mean, 0.08F);
    std::generate_n(std::back_inserter(values_), shape[0] * (shape.size() > 1 ? shape[1] : 1),
                    [&] { return normal(random_); });
    header_ += fmt::format(R"("{}": {{"dtype": "F32", "shape": [{}], "data_offsets": [{}, {}]}},)",
                           name, fmt::join(shape, ","), 4 * start, 4 * values_.size());
  }

  void add_gpt2() {
    const auto affine = [&](const std::string& name, const std::vector<int>& shape) {
      add(name + ".weight", shape, shape.size() == 1 ? 1 : 0);
      add(name + ".bias", {shape.back()});
    };
    add("wte.weight", {kVocabulary, kHidden});
    add("wpe.weight", {kPositions, kHidden});
    affine("ln_f", {kHidden});
    for (const std::string at : {"h.0.", "h.1."}) {
      affine(at + "ln_1", {kHidden});
      affine(at + "ln_2", {kHidden});
      affine(at + "attn.c_attn", {kHidden, 3 * kHidden});
      affine(at + "attn.c_proj", {kHidden, kHidden});
      affine(at + "mlp.c_fc", {kHidden, kWide});
      affine(at + "mlp.c_proj", {kWide, kHidden});
    }
  }

  void add_llama() {
    add("model.embed_tokens.weight", {kVocabulary, kHidden});
    add("lm_head.weight", {kVocabulary, kHidden});
    add("model.norm.weight", {kHidden}, 1);
    for (const std::string at : {"model.layers.0.", "model.layers.1."}) {
      add(at + "input_layernorm.weight", {kHidden}, 1);
      add(at + "post_attention_layernorm.weight", {kHidden}, 1);
      add(at + "self_attn.q_proj.weight", {kHidden, kHidden});
      add(at + "self_attn.k_proj.weight", {kHidden / 2, kHidden});
      add(at + "self_attn.v_proj.weight", {kHidden / 2, kHidden});
      add(at + "self_attn.o_proj.weight", {kHidden, kHidden});
      add(at + "mlp.gate_proj.weight", {kWide, kHidden});
      add(at + "mlp.up_proj.weight", {kWide, kHidden});
      add(at + "mlp.down_proj.weight", {kHidden, kWide});
    }
  }

  std::filesystem::path folder_;
  std::mt19937 random_{1};
  std::string header_ = "{";
  std::vector<float> values_;
};

Tokens random_tokens(int count) {
  std::mt19937 random(count);
  Tokens tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % kVocabulary);
  return tokens;
}

/// The logits have a deviation of about one. A 16-bit type gets 32 of its roundings.
float tolerance(DType dtype) {
  if (dtype == DType::float32) return 1e-4F;
  return dtype == DType::float16 ? 32 * 0x1p-11F : 32 * 0x1p-8F;
}

class Models : public DeviceTest {
 protected:
  /// Calls `check(model, reference)` for each family and type.
  template <class Check>
  static void for_each_model(std::initializer_list<DType> dtypes, const Check& check) {
    for (const bool gpt2 : {true, false}) {
      const TinyModel tiny(gpt2);
      Model reference = tiny.load(Device::cpu());
      for (const DType dtype : dtypes) {
        Model model = tiny.load(device(), dtype);
        SCOPED_TRACE(model.info().model_type + " in " + to_string(dtype));
        check(model, reference);
      }
    }
  }

  /// Each token must be the best of the reference's logits, which come from one pass over all.
  static void check_greedy(Model& model, Model& reference, int prompt_length) {
    Tokens tokens = random_tokens(prompt_length);
    const Tokens added = model.generate(tokens, {.max_new_tokens = 12});
    ASSERT_EQ(added.size(), 12);
    tokens.insert(tokens.end(), added.begin(), added.end());
    const std::vector<float> logits = reference.logits(tokens);
    for (std::size_t i = prompt_length; i < tokens.size(); ++i) {
      const float* row = &logits[(i - 1) * kVocabulary];
      EXPECT_NEAR(row[tokens[i]], *std::max_element(row, row + kVocabulary),
                  2 * tolerance(model.info().dtype))
          << "at " << i;
    }
  }
};

// It keeps clear of cuBLASLt, so that it also runs from PTX and under racecheck.
TEST_P(Models, DecodeFromTheCacheAsAWholePassWould) {
  for_each_model({DType::float16, DType::bfloat16}, [](Model& model, Model& reference) {
    for (const int length : {1, 16}) check_greedy(model, reference, length);
  });
}

TEST_P(Models, TakeALargePromptInChunks) {
  const int length = device().is_cpu() ? 600 : 2100;
  const auto dtypes = {DType::float32, DType::float16, DType::bfloat16};
  for_each_model(dtypes, [&](Model& model, Model& reference) {
    const std::vector<float> actual = model.logits(random_tokens(length));
    const std::vector<float> expected = reference.logits(random_tokens(length));
    ASSERT_EQ(actual.size(), length * kVocabulary);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      ASSERT_NEAR(actual[i], expected[i], tolerance(model.info().dtype)) << "at " << i;
    }
    check_greedy(model, reference, length);
  });
}

TEST_P(Models, RepeatASampleAfterStoppingEarly) {
  Model model = TinyModel(false).load(device(), DType::bfloat16);
  const Tokens prompt{3, 1, 4};
  models::GenerateOptions options{.max_new_tokens = 20, .top_p = 0.9F, .seed = 7};
  const Tokens whole = model.generate(prompt, options);

  Tokens seen;
  options.on_token = [&](Token token) { seen.push_back(token); };
  options.should_stop = [&] { return seen.size() == 5; };
  EXPECT_EQ(model.generate(prompt, options), Tokens(whole.begin(), whole.begin() + 5));
  EXPECT_EQ(seen, Tokens(whole.begin(), whole.begin() + 5));

  options.should_stop = {};
  options.on_token = [&](Token /*token*/) { model.generate(prompt); };
  EXPECT_THAT([&] { model.generate(prompt, options); }, fails_with("may not use the same model"));

  options.on_token = {};
  EXPECT_EQ(model.generate(prompt, options), whole);
  options.seed = 8;
  EXPECT_NE(model.generate(prompt, options), whole);
}

GRIFFIN_ON_EVERY_DEVICE(Models);

}  // namespace
}  // namespace griffin::test
