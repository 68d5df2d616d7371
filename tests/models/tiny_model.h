#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "griffin/models.h"

namespace griffin::test {

enum class Family : std::uint8_t { gpt2, llama, bert };

/// A folder with a random model of two layers and two heads. Llama's share one KV head, and BERT is
/// a cross-encoder.
class TinyModel {
 public:
  static constexpr int kVocabulary = 101;
  static constexpr int kHidden = 128;
  static constexpr int kHeadDim = 64;
  static constexpr int kLayers = 2;

  explicit TinyModel(Family family);
  TinyModel(const TinyModel&) = delete;
  TinyModel& operator=(const TinyModel&) = delete;
  ~TinyModel();

  [[nodiscard]] Family family() const { return family_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const std::vector<float>& tensor(const std::string& name) const;
  [[nodiscard]] models::Model load(Device device, DType dtype = DType::float32,
                                   std::optional<std::int64_t> max_cache_tokens = {}) const;

 private:
  void add(const std::string& name, const std::vector<int>& shape, float mean = 0);
  void add_bert();
  void add_gpt2();
  void add_llama();

  Family family_;
  std::filesystem::path folder_;
  std::mt19937 random_{1};
  std::map<std::string, std::vector<float>> tensors_;
  std::string header_ = "{";
  std::string data_;
};

}  // namespace griffin::test
