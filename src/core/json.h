/// Reading JSON from files that nobody has vouched for. Size and depth are bounded, and a value of
/// the wrong kind is an error that names the file and the key.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "griffin/error.h"

namespace griffin::core {

/// The limit that the safetensors format sets for its header.
inline constexpr std::int64_t kMostJsonBytes = 100'000'000;

/// As a JSON string, in which U+FFFD stands for each byte that is not UTF-8.
std::string json_string(std::string_view text);

class Json {
 public:
  /// `source` names the text in errors. Throws unless it is an object, or with `is_list` a list.
  static Json parse(std::string_view operation, std::string_view text, std::string_view source,
                    bool is_list = false);

  /// A member of an object. One that is absent reads as null.
  [[nodiscard]] Json operator[](std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::vector<Json> items() const;

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_text() const;
  /// Not null, false, zero or empty, as in Python.
  [[nodiscard]] bool is_truthy() const;

  /// This value, or `other` if this is null and that is present.
  [[nodiscard]] Json or_else(const Json& other) const;

  // An absent value gives the fallback, if there is one. So does null, except in `number`.
  [[nodiscard]] bool boolean(std::optional<bool> fallback = {}) const;
  [[nodiscard]] double number(std::optional<double> fallback = {}) const;
  [[nodiscard]] std::string text(std::optional<std::string_view> fallback = {}) const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most,
                                     std::optional<std::int64_t> fallback = {}) const;

  /// Throws "source: key is value, but " and then `objection`.
  [[noreturn]] void refuse(std::string_view objection,
                           ErrorCode code = ErrorCode::invalid_data) const;

 private:
  struct Document;

  Json(std::shared_ptr<const Document> document, const nlohmann::json& node, std::string key);

  std::shared_ptr<const Document> document_;
  const nlohmann::json* node_;
  std::string key_;
};

}  // namespace griffin::core
