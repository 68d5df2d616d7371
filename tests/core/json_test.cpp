#include "core/json.h"

#include <string>

#include "support/devices.h"

namespace griffin::core {
namespace {

using test::fails_with;

Json parsed(const std::string& text) { return Json::parse("load", text, "f.json"); }

auto parsing(const std::string& text) {
  return [text] { parsed(text); };
}

TEST(Json, ReadsEveryKindOfValue) {
  const Json json = parsed(
      "\xef\xbb\xbf"
      R"({"a": 1, "a": {"b": [-3, 2.5, "x\u00e9", true, null]}, "big": 9007199254740993})");
  const std::vector<Json> items = json["a"]["b"].items();
  ASSERT_EQ(items.size(), 5);
  EXPECT_EQ(items[0].integer(-3, 0), -3);
  EXPECT_EQ(items[0].number(), -3.0);
  EXPECT_EQ(items[1].number(), 2.5);
  EXPECT_EQ(items[2].text(), "x\xc3\xa9");
  EXPECT_TRUE(items[3].boolean());
  EXPECT_TRUE(items[4].is_null());
  EXPECT_EQ(json["big"].integer(0, INT64_MAX), 9007199254740993);
  EXPECT_THAT(json.keys(), testing::ElementsAre("a", "big"));
}

TEST(Json, AbsentValuesFallBack) {
  const Json json = parsed(R"({"none": null, "two": 2})");
  EXPECT_EQ(json["x"]["y"].integer(0, 9, 7), 7);
  EXPECT_EQ(json["none"].text("default"), "default");
  EXPECT_EQ(json["x"].or_else(json["two"]).number(), 2);
  EXPECT_EQ(json["x"].number(0.5), 0.5);
  EXPECT_THAT([&] { return json["none"].number(0.5); }, fails_with("none is null, but must be"));
}

TEST(Json, TruthIsPythons) {
  const Json json = parsed(R"({"no": [null, false, 0, 0.0, "", [], {}],
                               "yes": [true, -1, 0.1, "0", [0], {"": 0}]})");
  for (const Json& value : json["no"].items()) EXPECT_FALSE(value.is_truthy());
  for (const Json& value : json["yes"].items()) EXPECT_TRUE(value.is_truthy());
}

TEST(Json, AWrongValueIsNamedWithItsKey) {
  const Json json = parsed(R"({"a": {"b": [-256, 2.0, 18446744073709551615, "\u001b[2J"]}})");
  const auto as_count = [&](int item) {
    return [&, item] { return json["a"]["b"].items()[item].integer(-1, 9); };
  };
  EXPECT_THAT(as_count(0), fails_with("load: f.json: a.b[0] is -256, but must be an integer from"));
  EXPECT_THAT(as_count(1), fails_with("a.b[1] is 2.0, but"));
  EXPECT_THAT(as_count(2), fails_with("a.b[2] is 1.8446744073709552e+19, but"));
  EXPECT_THAT(as_count(3), fails_with("a.b[3] is '?[2J', but"));
  EXPECT_THAT([&] { return json["c"].text(); }, fails_with("c is missing, but must be a string"));
  EXPECT_THAT([&] { return json["a"]["b"]["c"]; }, fails_with("a.b is a list, but must be an obj"));
  EXPECT_THAT(as_count(0), test::fails_as(ErrorCode::invalid_data));
}

TEST(Json, BadTextIsRefused) {
  for (const char* text : {"", "{", "{} x", "{\"\xff\": 1}", R"({"a": 1e999})"}) {
    EXPECT_THAT(parsing(text), fails_with("load: f.json is not valid JSON: ")) << text;
  }
  EXPECT_THAT(parsing("[]"), fails_with("f.json is not a JSON object"));
}

TEST(Json, DepthAndValuesAreLimited) {
  const auto nested = [](int lists) {
    return R"({"a":)" + std::string(lists, '[') + std::string(lists, ']') + "}";
  };
  EXPECT_TRUE(parsed(nested(63))["a"].is_list());
  EXPECT_THAT(parsing(nested(64)), fails_with("f.json nests over 64 deep"));
  std::string zeros = "0,";
  for (int doubling = 0; doubling < 21; ++doubling) zeros += zeros;
  EXPECT_THAT(parsing(R"({"a":[)" + zeros + "0]}"), fails_with("f.json has over 2097152 values"));
}

}  // namespace
}  // namespace griffin::core
