#include "core/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/json_document.h"

namespace griffin::core {
namespace {

using Node = nlohmann::json;

/// Checks syntax and limits, and builds nothing. The parser's own callback could count too, but it
/// takes quadratic time over an object of objects.
class Validator : public nlohmann::json_sax<Node> {
 public:
  explicit Validator(int most_depth) : most_depth_(most_depth) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(std::int64_t /*value*/) override { return count(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool binary(Node::binary_t& /*value*/) override { return count(); }
  bool key(std::string& /*name*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return nest(1) && count(); }
  bool start_array(std::size_t /*size*/) override { return nest(1) && count(); }
  bool end_object() override { return nest(-1); }
  bool end_array() override { return nest(-1); }

  bool parse_error(std::size_t byte, const std::string& /*token*/,
                   const Node::exception& error) override {
    const std::string_view reason = error.what();
    throw BadJson(BadJson::Kind::syntax,
                  dynamic_cast<const Node::out_of_range*>(&error) != nullptr
                      ? "has a number that is too large"
                      : fmt::format("is not valid JSON in UTF-8, from byte {}", byte),
                  std::string(reason.substr(reason.find(' ') + 1)));
  }

 private:
  bool count() {
    if (++values_ <= kMostJsonValues) return true;
    throw BadJson(BadJson::Kind::too_many_values,
                  fmt::format("has over {} values", kMostJsonValues));
  }

  bool nest(int levels) {
    depth_ += levels;
    if (depth_ <= most_depth_) return true;
    throw BadJson(BadJson::Kind::too_deep, "is nested too deeply");
  }

  int most_depth_;
  int depth_ = 0;
  std::int64_t values_ = 0;
};

const Node kAbsent;

std::string shortened(std::string_view text) {
  constexpr std::size_t kMostQuoted = 200;
  std::string start(text.substr(0, kMostQuoted));
  // Error messages must be valid UTF-8, and must not steer a terminal.
  std::ranges::replace_if(
      start, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return text.size() > kMostQuoted ? start + "..." : start;
}

std::string objection_to(const BadJson& fault) {
  if (fault.kind == BadJson::Kind::syntax) return "is not valid JSON: " + shortened(fault.detail);
  if (fault.kind == BadJson::Kind::too_many_values) return fault.what();
  return fmt::format("nests over {} deep", kMostJsonDepth);
}

bool is_int64(const Node& node) {
  return node.is_number_unsigned() ? node.get<std::uint64_t>() <= INT64_MAX
                                   : node.is_number_integer();
}

std::string describe(const Node& node) {
  if (&node == &kAbsent) return "missing";
  if (node.is_null()) return "null";
  if (node.is_boolean()) return node.get<bool>() ? "true" : "false";
  if (is_int64(node)) return std::to_string(node.get<std::int64_t>());
  if (node.is_number()) return fmt::format("{:#}", node.get<double>());
  if (node.is_string()) return fmt::format("'{}'", shortened(node.get_ref<const std::string&>()));
  return node.is_array() ? "a list" : "an object";
}

}  // namespace

Node parse_json(std::string_view text, int most_depth) {
  Validator validator(most_depth);
  Node::sax_parse(text.data(), text.data() + text.size(), &validator);
  return Node::parse(text.data(), text.data() + text.size());
}

std::string json_string(std::string_view text) {
  return Node(text).dump(-1, ' ', false, Node::error_handler_t::replace);
}

struct Json::Document {
  std::string operation;
  std::string source;
  Node root;
};

Json::Json(std::shared_ptr<const Document> document, const Node& node, std::string key)
    : document_(std::move(document)), node_(&node), key_(std::move(key)) {}

Json Json::parse(std::string_view operation, std::string_view text, std::string_view source,
                 bool is_list) {
  constexpr ErrorCode kCode = ErrorCode::invalid_data;
  if (std::ssize(text) > kMostJsonBytes) {
    fail(kCode, operation, "{} has {} bytes, which is over the limit of 100 MB", source,
         text.size());
  }
  const auto document = std::make_shared<Document>();
  document->operation = operation;
  document->source = source;
  try {
    document->root = parse_json(text);
  } catch (const BadJson& fault) {
    fail(kCode, operation, "{} {}", source, objection_to(fault));
  }
  if (is_list ? !document->root.is_array() : !document->root.is_object()) {
    fail(kCode, operation, "{} is not a JSON {}", source, is_list ? "list" : "object");
  }
  return {document, document->root, ""};
}

Json Json::operator[](std::string_view key) const {
  const Node& member = has(key) ? node_->at(std::string(key)) : kAbsent;
  return {document_, member, (key_.empty() ? "" : key_ + ".") + shortened(key)};
}

bool Json::has(std::string_view key) const {
  if (!is_null() && !node_->is_object()) refuse("must be an object");
  return node_->contains(std::string(key));
}

std::vector<std::string> Json::keys() const {
  if (!node_->is_object()) refuse("must be an object");
  std::vector<std::string> names;
  for (const auto& member : node_->get_ref<const Node::object_t&>()) names.push_back(member.first);
  return names;
}

std::vector<Json> Json::items() const {
  if (!is_list()) refuse("must be a list");
  std::vector<Json> found;
  for (const Node& item : *node_) {
    found.push_back({document_, item, fmt::format("{}[{}]", key_, found.size())});
  }
  return found;
}

bool Json::is_null() const { return node_->is_null(); }

bool Json::is_list() const { return node_->is_array(); }

bool Json::is_text() const { return node_->is_string(); }

bool Json::is_truthy() const {
  if (node_->is_boolean()) return node_->get<bool>();
  if (node_->is_number()) return node_->get<double>() != 0;
  return is_text() ? !node_->get_ref<const std::string&>().empty() : !node_->empty();
}

Json Json::or_else(const Json& other) const {
  return is_null() && other.node_ != &kAbsent ? other : *this;
}

bool Json::boolean(std::optional<bool> fallback) const {
  if (is_null() && fallback) return *fallback;
  if (!node_->is_boolean()) refuse("must be true or false");
  return node_->get<bool>();
}

double Json::number(std::optional<double> fallback) const {
  if (node_ == &kAbsent && fallback) return *fallback;
  if (!node_->is_number()) refuse("must be a number");
  return node_->get<double>();
}

std::string Json::text(std::optional<std::string_view> fallback) const {
  if (is_null() && fallback) return std::string(*fallback);
  if (!is_text()) refuse("must be a string");
  return node_->get<std::string>();
}

std::int64_t Json::integer(std::int64_t least, std::int64_t most,
                           std::optional<std::int64_t> fallback) const {
  if (is_null() && fallback) return *fallback;
  if (is_int64(*node_)) {
    if (const auto value = node_->get<std::int64_t>(); value >= least && value <= most)
      return value;
  }
  refuse(fmt::format("must be an integer from {} to {}", least, most));
}

void Json::refuse(std::string_view objection, ErrorCode code) const {
  fail(code, document_->operation, "{}: {} is {}, but {}", document_->source, key_,
       describe(*node_), objection);
}

}  // namespace griffin::core
