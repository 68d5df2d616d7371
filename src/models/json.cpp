#include "models/json.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <variant>

#include "core/fail.h"
#include "models/file.h"

namespace griffin::models {

struct Json::Node {
  using List = std::vector<Node>;
  using Object = std::map<std::string, Node, std::less<>>;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Object> value;
};

namespace {

using Node = Json::Node;

constexpr std::size_t kMostDepth = 64;
/// A quarter of a million tensors. Without a limit, 100 MB of text could take gigabytes.
constexpr std::int64_t kMostValues = 1 << 21;
constexpr std::size_t kMostQuoted = 200;

const Node kAbsent;

std::string shortened(std::string_view text) {
  std::string start(text.substr(0, kMostQuoted));
  // Error messages must be valid UTF-8, and must not steer a terminal.
  std::ranges::replace_if(
      start, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return text.size() > kMostQuoted ? start + "..." : start;
}

/// Receives the parser's events. Of two members with one key the last counts, as in Python.
class TreeBuilder {
 public:
  TreeBuilder(Node& root, const std::string& source) : root_(root), source_(source) {}

  bool null() { return add(std::monostate{}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? add(static_cast<double>(value))
                             : add(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return null(); }
  bool start_object(std::size_t /*size*/) { return begin(Node::Object{}); }
  bool start_array(std::size_t /*size*/) { return begin(Node::List{}); }
  bool end_object() { return end(); }
  bool end_array() { return end(); }

  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const std::exception& error) {
    const std::string_view reason = error.what();
    core::fail(kLoad, "{} is not valid JSON: {}", source_,
               shortened(reason.substr(reason.find(' ') + 1)));
  }

 private:
  Node& next() {
    if (++values_ > kMostValues) core::fail(kLoad, "{} has over {} values", source_, kMostValues);
    if (open_.empty()) return root_;
    if (auto* list = std::get_if<Node::List>(&open_.back()->value)) return list->emplace_back();
    return std::get<Node::Object>(open_.back()->value)[key_];
  }

  template <class Value>
  bool add(Value value) {
    next().value.emplace<Value>(std::move(value));
    return true;
  }

  template <class Container>
  bool begin(Container empty) {
    if (open_.size() == kMostDepth) core::fail(kLoad, "{} nests over {} deep", source_, kMostDepth);
    open_.push_back(&next());
    open_.back()->value = std::move(empty);
    return true;
  }

  bool end() {
    open_.pop_back();
    return true;
  }

  Node& root_;
  const std::string& source_;
  std::vector<Node*> open_;
  std::string key_;
  std::int64_t values_ = 0;
};

std::string describe(const Node& node) {
  if (&node == &kAbsent) return "missing";
  return std::visit(
      []<class Value>(const Value& value) -> std::string {
        if constexpr (std::is_same_v<Value, std::monostate>) return "null";
        if constexpr (std::is_same_v<Value, std::string>) {
          return fmt::format("'{}'", shortened(value));
        }
        if constexpr (std::is_same_v<Value, Node::List>) return "a list";
        if constexpr (std::is_same_v<Value, Node::Object>) return "an object";
        if constexpr (std::is_integral_v<Value>) return fmt::format("{}", value);
        if constexpr (std::is_same_v<Value, double>) return fmt::format("{:#}", value);
      },
      node.value);
}

}  // namespace

Json::Json(std::shared_ptr<const Node> node, std::string source, std::string key)
    : node_(std::move(node)), source_(std::move(source)), key_(std::move(key)) {}

Json Json::parse(std::string_view text, const std::string& source) {
  const auto root = std::make_shared<Node>();
  TreeBuilder builder(*root, source);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
  if (!std::holds_alternative<Node::Object>(root->value)) {
    core::fail(kLoad, "{} is not a JSON object", source);
  }
  return {root, source, ""};
}

Json Json::read(const std::filesystem::path& path) {
  const File file(path);
  if (file.size() > kMostJsonBytes) {
    core::fail(kLoad, "{} has {} bytes, which is over the limit of 100 MB", file.name(),
               file.size());
  }
  std::string text(file.size(), '\0');
  file.read(0, file.size(), text.data());
  return parse(text, file.name());
}

template <class Value>
const Value& Json::as(std::string_view kind) const {
  const auto* value = std::get_if<Value>(&node_->value);
  if (value == nullptr) refuse(fmt::format("must be {}", kind));
  return *value;
}

Json Json::operator[](std::string_view key) const {
  const Node* member = has(key) ? &as<Node::Object>("an object").find(key)->second : &kAbsent;
  return {{node_, member}, source_, (key_.empty() ? "" : key_ + ".") + shortened(key)};
}

bool Json::has(std::string_view key) const {
  return !is_null() && as<Node::Object>("an object").contains(key);
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> names;
  for (const auto& member : as<Node::Object>("an object")) names.push_back(member.first);
  return names;
}

std::vector<Json> Json::items() const {
  std::vector<Json> found;
  for (const Node& item : as<Node::List>("a list")) {
    found.push_back({{node_, &item}, source_, fmt::format("{}[{}]", key_, found.size())});
  }
  return found;
}

bool Json::is_null() const { return std::holds_alternative<std::monostate>(node_->value); }

bool Json::is_list() const { return std::holds_alternative<Node::List>(node_->value); }

bool Json::is_truthy() const {
  return std::visit(
      []<class Value>(const Value& value) {
        if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::monostate>) {
          return value != Value{};
        } else {
          return !value.empty();
        }
      },
      node_->value);
}

Json Json::or_else(const Json& other) const {
  return is_null() && other.node_.get() != &kAbsent ? other : *this;
}

bool Json::boolean(std::optional<bool> fallback) const {
  return is_null() && fallback ? *fallback : as<bool>("true or false");
}

double Json::number(std::optional<double> fallback) const {
  if (const auto* whole = std::get_if<std::int64_t>(&node_->value)) {
    return static_cast<double>(*whole);
  }
  return node_.get() == &kAbsent && fallback ? *fallback : as<double>("a number");
}

std::string Json::text(std::optional<std::string_view> fallback) const {
  return is_null() && fallback ? std::string(*fallback) : as<std::string>("a string");
}

std::int64_t Json::integer(std::int64_t least, std::int64_t most,
                           std::optional<std::int64_t> fallback) const {
  if (is_null() && fallback) return *fallback;
  const auto* value = std::get_if<std::int64_t>(&node_->value);
  if (value == nullptr || *value < least || *value > most) {
    refuse(fmt::format("must be an integer from {} to {}", least, most));
  }
  return *value;
}

void Json::refuse(std::string_view objection) const {
  core::fail(kLoad, "{}: {} is {}, but {}", source_, key_, describe(*node_), objection);
}

}  // namespace griffin::models
