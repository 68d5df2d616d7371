/// Public test vectors, from the folder that GRIFFIN_VECTORS names. Each file's own answers are the
/// reference here.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "ec/support/call.h"

namespace griffin::test {
namespace {

using ec::Format;
using ec::Status;

Bytes from_hex(const std::string& text) {
  Bytes bytes;
  for (std::size_t i = 0; i < text.size(); i += 2) {
    bytes.push_back(std::stoi(text.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

std::vector<std::string> split(const std::string& line, char separator) {
  std::vector<std::string> fields;
  std::istringstream stream(line);
  for (std::string field; std::getline(stream, field, separator);) fields.push_back(field);
  return fields;
}

std::optional<Format> format_of(const Bytes& point) {
  for (const Format format : kFormats) {
    if (std::ssize(point) == ec::point_size(format)) return format;
  }
  return std::nullopt;
}

struct Outcome {
  Status status;
  Bytes point;
};

class EcVectors : public RouteTest {
 protected:
  void SetUp() override {
    RouteTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    const char* folder = std::getenv("GRIFFIN_VECTORS");
    if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "GRIFFIN_VECTORS is not set";
    folder_ = folder;
  }

  [[nodiscard]] std::ifstream open(const char* name) const {
    std::ifstream file(folder_ / name);
    if (!file) throw Error("cannot read " + (folder_ / name).string());
    return file;
  }

  static Outcome run(Operation operation, const Bytes& point, const Bytes& scalar, Format format) {
    const Batch batch{operation, scalar, point, format_of(point).value_or(format)};
    Call call(batch, route(), format);
    call.run();
    return {static_cast<Status>(call.status.read()[0]), call.out.read()};
  }

  static void expect_point(Operation operation, const Bytes& point, const Bytes& scalar,
                           const Bytes& expected) {
    const Outcome outcome = run(operation, point, scalar, format_of(expected).value());
    EXPECT_EQ(outcome.status, Status::ok);
    EXPECT_EQ(outcome.point, expected);
  }

  /// A vector of tiny-secp256k1, which expects a point, null for infinity, or an exception.
  static void expect_vector(Operation operation, const nlohmann::json& vector) {
    SCOPED_TRACE(vector.dump());
    const Bytes point = from_hex(vector.value("P", ""));
    const Bytes scalar = from_hex(vector["d"]);
    if (vector.contains("expected") && !vector["expected"].is_null()) {
      return expect_point(operation, point, scalar, from_hex(vector["expected"]));
    }
    // Griffin counts multiplying by zero as an invalid scalar.
    const Status expected = vector.value("exception", "") == "Expected Point"
                                ? Status::invalid_point
                            : operation == Operation::tweak_add && !vector.contains("exception")
                                ? Status::infinity
                                : Status::invalid_scalar;
    EXPECT_EQ(run(operation, point, scalar, Format::compressed).status, expected);
  }

 private:
  std::filesystem::path folder_;
};
GRIFFIN_ON_ROUTES(EcVectors, kCpu, kCpuVariableTime, kCuda, kCudaVariableTime);

TEST_P(EcVectors, NoblePrivateKeys) {
  std::ifstream file = open("noble-privates-2.txt");
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    SCOPED_TRACE(line);
    const std::vector<std::string> fields = split(line, ':');
    expect_point(Operation::public_keys, {}, to_bytes({Number(fields.at(0), 10)}),
                 from_hex("04" + fields.at(1) + fields.at(2)));
  }
  EXPECT_GE(count, 45);
}

// tests/python/test_ec_vectors.py takes BIP 32, 86, 340 and 352 through the whole jobs.
TEST_P(EcVectors, Bip32ExtendedKeysAreReadOnlyIfPublicAndValid) {
  std::ifstream file = open("bip32.mediawiki");
  std::array<int, 2> counts{};
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> words = split(line, ' ');
    const auto key = std::ranges::find(words, 111, &std::string::size);
    if (key == words.end() || !line.starts_with('*')) continue;
    const bool valid = line.starts_with("** ext pub");
    ++counts[valid ? 1 : 0];
    if (valid) {
      EXPECT_NO_THROW(ec::parse_extended_key(*key)) << line;
    } else {
      EXPECT_THAT([&] { ec::parse_extended_key(*key); }, fails_as(ErrorCode::invalid_data)) << line;
    }
  }
  EXPECT_EQ(counts, (std::array{33, 17}));
}

TEST_P(EcVectors, Bip340Keys) {
  std::ifstream file = open("bip340-test-vectors.csv");
  std::string line;
  std::getline(file, line);
  int count = 0;
  for (; std::getline(file, line); ++count) {
    SCOPED_TRACE(line);
    const std::vector<std::string> fields = split(line, ',');
    const Bytes key = from_hex(fields.at(2));
    if (!fields[1].empty()) expect_point(Operation::public_keys, {}, from_hex(fields[1]), key);
    if (fields.size() > 7 && fields[7].starts_with("public key")) {
      EXPECT_EQ(run(Operation::multiply, key, to_bytes({1}), Format::xonly).status,
                Status::invalid_point);
    } else {
      expect_point(Operation::multiply, key, to_bytes({1}), Bytes{2} + key);
    }
  }
  EXPECT_GE(count, 15);
}

TEST_P(EcVectors, TinySecp256k1Operations) {
  const nlohmann::json vectors = nlohmann::json::parse(open("tiny-secp256k1-points.json"));
  int count = 0;
  for (const auto& [name, operation] : {std::pair{"pointFromScalar", Operation::public_keys},
                                        {"pointMultiply", Operation::multiply},
                                        {"pointAddScalar", Operation::tweak_add}}) {
    for (const char* group : {"valid", "invalid"}) {
      for (const nlohmann::json& vector : vectors[group][name]) {
        expect_vector(operation, vector);
        ++count;
      }
    }
  }
  EXPECT_GE(count, 98);
}

TEST_P(EcVectors, TinySecp256k1Points) {
  const nlohmann::json vectors = nlohmann::json::parse(open("tiny-secp256k1-points.json"));
  for (const Format format : {Format::compressed, Format::uncompressed}) {
    Batch batch{Operation::tweak_add, to_bytes({0}), {}, format, true};
    Bytes expected;
    for (const nlohmann::json& vector : vectors["valid"]["isPoint"]) {
      const Bytes point = from_hex(vector["P"]);
      if (format_of(point) != format) continue;
      batch.points.insert(batch.points.end(), point.begin(), point.end());
      expected.push_back(static_cast<int>(vector["expected"] ? Status::ok : Status::invalid_point));
    }
    ASSERT_GE(expected.size(), 500);
    Call call(batch, route());
    call.run();
    EXPECT_EQ(call.status.read(), expected);
  }
  for (const nlohmann::json& vector : vectors["valid"]["pointCompress"]) {
    expect_point(Operation::multiply, from_hex(vector["P"]), to_bytes({1}),
                 from_hex(vector["expected"]));
  }
}

}  // namespace
}  // namespace griffin::test
