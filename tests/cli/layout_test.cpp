// Titles, headers and columns: what is found unaided, and what is never guessed.
#include <hwy/targets.h>

#include <random>

#include "cli/simd.h"
#include "oracle.h"
#include "program.h"
#include "reading.h"

namespace griffin::test {
namespace {

using cli::ReadOptions;
using testing::ElementsAre;
using testing::HasSubstr;
using Lines = std::vector<std::string>;

class Layout : public testing::Test {
 protected:
  static void expect_error(const Lines& file, const std::string& error,
                           const ReadOptions& options = {}) {
    const Reading reading = read_file(join(file), options);
    EXPECT_THAT(reading.error, HasSubstr(error)) << join(file);
    EXPECT_THAT(reading.error, testing::Not(testing::ContainsRegex("[0-9a-f]{16}")));
  }

  Lines keys_ = random_keys(3);
  std::string a_ = keys_[0];
  std::string b_ = keys_[1];
  std::string id_ = keys_[2];
  std::string point_ = public_key(id_);
  ReadOptions pairs_{.has_point = true, .scalar_name = "scalar"};
};

TEST_F(Layout, TitlesAndAHeaderAreSkippedAndCounted) {
  const std::string header = "skipped 1 header row";
  const std::vector<std::pair<Lines, std::string>> cases{
      {{"private_key", a_, b_}, header},
      {{"Private key (do not share)", a_, b_}, header},
      {{"My wallet", "2024-01-05", "", "value", a_, b_}, "skipped 2 title rows and 1 header row"},
      {{"Keys of Jan 5, 2024", "Private Key", a_, b_}, "skipped 1 title row and 1 header row"},
      {{"Export,,", "Rows,2,", ",,", "#,key,note", "1," + a_ + ",", "2," + b_ + ",x"},
       "skipped 2 title rows and 1 header row"},
      {{"Private keys,", "value,note", a_ + ",12 # x", b_ + ",y # z"},
       "skipped 1 title row and 1 header row"},
      {{"Private keys, exported 5 Jan", "key,name", a_ + ",al", b_ + ",bo"},
       "skipped 1 title row and 1 header row"},
      {{"Report,Private keys", "Date,2024-01-05", "name,key", "al," + a_, "bo," + b_},
       "skipped 2 title rows and 1 header row"},
      {{"https://example.com/sheets/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms",
        "Wallet 0x" + id_.substr(24), "key", a_, b_},
       "skipped 2 title rows and 1 header row"},
      {{"", "Key", "---", a_, b_}, header + " with its underline"},
      {{"#\tname\tkey", "1\tal\t" + a_, "2\tbo\t" + b_}, header},
      {{"PrivateKeySecp256k1Hex", a_, b_}, header},
      {{"Wallets", "al," + a_, "bo," + b_}, "skipped 1 title row"},
      {{",secret", "0," + a_, "1," + b_}, header},
      {{"wallet;Schlüssel", "wallet1;" + a_, "wallet2;" + b_}, header},
      {{"name\tkey", "\t" + a_, "bo\t" + b_}, header},
      {{"\"Name\nof owner\",key", "\"x\ny\"," + a_, "\"\"," + b_}, header},
      {{"key,pubkey,address", a_ + "," + point_ + ",0x" + id_.substr(24), b_ + ",,"}, header}};
  for (const auto& [file, notes] : cases) {
    for (const bool marks : {false, true}) {
      const Reading reading = read_file(join(file), {.marks_invalid = marks});
      EXPECT_THAT(reading.rows, ElementsAre(a_, b_)) << join(file) << reading.error;
      EXPECT_EQ(reading.notes.substr(0, reading.notes.find(';')), notes) << join(file);
    }
  }
}

TEST_F(Layout, ADamagedFirstKeyIsNeverAHeader) {
  const Lines damaged{a_.substr(1),
                      "z" + a_.substr(1),
                      a_.substr(0, 30) + "O" + a_.substr(31),
                      a_.substr(0, 12),
                      a_.substr(0, 32) + " " + a_.substr(32),
                      "1.2E+63",
                      "153",
                      "-1",
                      "deadbeef",
                      "0x",
                      "0xkey",
                      "12g4",
                      "#N/A",
                      "#NV",
                      "#WERT!",
                      "#NOM?",
                      "#\u0417\u041d\u0410\u0427!",
                      "Err:502",
                      "pending",
                      "FFh",
                      "153 # first",
                      a_.substr(0, 17) + "...",
                      "6e34\u2026a01d",
                      "S6c56bnXQiBjk9mqSYE7ykVQ7NzrRy",
                      "bjQLnP-zepicpUTmu3gKLHiQHT_zNzh2hRGjBhevoB0",
                      join(Lines(11, "legal"), " ") + "zoo",
                      "NULL",
                      "invalid",
                      "missing key",
                      "???",
                      "\"\"",
                      "5HueCGU8rMjxEXxiPuD5BDku4MkFqeZyd4dZ1jvhTVqvbTLvyTJ"};
  for (const std::string& key : damaged) {
    const std::vector<Lines> files{{key, b_},
                                   {"key", key, b_},
                                   {"al," + key, "bo," + b_},
                                   {key + ";al", b_ + ";bo"},
                                   {"Title", "name,key", "al," + key, "bo," + b_}};
    for (const Lines& file : files) {
      expect_error(file, "line " + std::to_string(file.size() - 1) + ": ");
      EXPECT_THAT(read_file(join(file), {.marks_invalid = true}).rows, ElementsAre("invalid", b_))
          << join(file);
    }
  }
  expect_error({"1,oops", "2," + b_}, "line 1: the key is text");
  expect_error({"user1,oops", "user2," + b_}, "line 1: the key is text");
  expect_error({"al,", "bo," + b_}, "line 1: the key is missing");
  expect_error({"name,key", "al,oops", "bo," + b_}, "line 2: the key is text");
  expect_error({"name,key", "al,key to come", "bo," + b_}, "line 2: the key is text");
  expect_error({"name,key,note", "al,153,x"}, "line 2: the key has 3 digits");
  expect_error({"1,2E+63", b_}, "line 1: the key was rounded");
  expect_error({"hello", "world"}, "line 1: the key is text");
  EXPECT_THAT(read_file(join({"", "al,oops", "bo," + b_})).notes,
              HasSubstr("line 2 was taken as the header"));
}

TEST_F(Layout, TwoColumnsThatCouldBeTheKeyAreNamed) {
  const std::string named =
      R"(column 1 ("txid") and column 2 ("secret") could both be the key; choose with --column)";
  for (const std::string& key :
       {a_, a_.substr(1), std::string("1.2E+63"), std::string(), std::string("153")}) {
    expect_error({"txid,secret", id_ + "," + key}, "line 2: " + named);
  }
  expect_error({id_ + "," + a_}, "line 1: column 1 and column 2 could both");
  expect_error({id_ + ",", id_ + "," + a_}, "line 2: column 1 and column 2 could both",
               {.marks_invalid = true});
  expect_error({"txid,secret", id_ + "," + a_}, named, {.kept_column = "txid"});
  expect_error({"7,153"}, "could both be", {.spelling = cli::Spelling::dec});
  for (const Lines& file :
       {Lines{"id,key", "7,oops"}, Lines{"id,value", "1,1.2E+20"}, Lines{"1,oops"}}) {
    expect_error(file, "or just a number; choose with --column", {.spelling = cli::Spelling::dec});
  }
  EXPECT_THAT(read_file("name,key\nal,1", {.spelling = cli::Spelling::dec}).rows,
              ElementsAre(kOne));
  expect_error({"1,5;153"}, "separated in two ways", {.spelling = cli::Spelling::dec});
  for (const std::string name :
       {"pubkey", "pub", "Public Key (hex)", "PublicKey", "secp256k1_public_key"}) {
    expect_error({name, a_}, "its name says otherwise");
  }
  expect_error({"Type,Private keys", "name,pubkey", "al," + a_}, "its name says otherwise");
}

TEST_F(Layout, AColumnIsChosenByNameOrPosition) {
  const std::string file = join({"Report", "txid;Secret Key", id_ + ";" + a_});
  for (const char* column : {"2", "Secret Key", "secret key"}) {
    EXPECT_THAT(read_file(file, {.scalar_column = column}).rows, ElementsAre(a_)) << column;
  }
  EXPECT_THAT(
      read_file("Rows,1\nid,d\n7,153", {.spelling = cli::Spelling::hex, .scalar_column = "d"}).rows,
      ElementsAre(std::string(61, '0') + "153"));
  expect_error({"id,key", "1," + a_}, R"(no column is named "k"; the header has "id", "key")",
               {.scalar_column = "k"});
  EXPECT_THAT(read_file("#\tname\tk\n1\tal\t" + a_, {.scalar_column = "k"}).rows, ElementsAre(a_));
  EXPECT_THAT(
      read_file("al,S6c56bnXQiBjk9mqSYE7ykVQ7NzrRy\nbo," + a_, {.scalar_column = "k"}).error,
      testing::Not(HasSubstr("S6c5")));
  expect_error({"1," + a_}, "there is no header", {.scalar_column = "key"});
  expect_error({"1," + a_}, "line 1: the row has no column 3", {.scalar_column = "3"});
  expect_error({"key,key", a_ + "," + b_}, "columns 1 and 2 are both named",
               {.scalar_column = "key"});
}

TEST_F(Layout, ThePointComesFirstUnlessColumnsAreGiven) {
  const auto pair = ElementsAre(point_ + "|" + a_);
  EXPECT_THAT(read_file(join({"id;point;scalar", "1;" + point_ + ";" + a_}), pairs_).rows, pair);
  EXPECT_THAT(read_file(id_ + "\t" + a_, pairs_).rows, ElementsAre("02" + id_ + "|" + a_));
  expect_error({"scalar,point", a_ + "," + id_},
               "would be read as the point, but its name says otherwise", pairs_);
  for (const char* header : {"key,public key (x only)", "key,pub", "k,P"})
    expect_error({header, a_ + "," + id_}, "its name says otherwise", pairs_);
  EXPECT_THAT(read_file(join({"tweaked_pubkey,tweak", id_ + "," + a_}), pairs_).rows,
              ElementsAre("02" + id_ + "|" + a_));
  expect_error({id_ + "," + point_ + "," + a_}, "could each be the point or the scalar", pairs_);

  pairs_.point_column = "P";
  EXPECT_THAT(read_file(join({"k,P", a_ + "," + point_}), pairs_).rows, pair);
  pairs_.scalar_column = "2";
  expect_error({"k,P", a_ + "," + point_}, "are both column 2", pairs_);
}

TEST_F(Layout, RowsThatMayHaveSlippedAreRefused) {
  expect_error({"name,key,note", "al," + a_},
               "line 2: the row has 2 columns, but the header has 3");
  expect_error({"1," + a_, "2," + b_ + "," + id_},
               "line 2: the row has 3 columns, but the first row has 2");
  expect_error({"1," + a_, "2;" + b_}, "line 2: the row has 1 column");
  // Even marks could not keep these aligned.
  expect_error({"1," + a_, "\"2," + b_, "3\"," + id_}, "line 2: a quote is not closed",
               {.marks_invalid = true});
  expect_error({"1," + a_, b_ + ",\"x"}, "line 2: a quote is not closed", {.marks_invalid = true});
}

TEST_F(Layout, IdsAreCopiedAsCsvThatIsNoFormula) {
  const std::vector<std::pair<std::string, std::string>> ids{
      {"al", "al"},
      {"", ""},
      {"007", "007"},
      {"12 # b", "12 # b"},
      {"\"a,\"\"b\"\"\nc\"", "a,\"\"b\"\"\nc"},
      {"5\" disk", "5\"\" disk"},
      {"=1+1", "'=1+1"},
      {"\" +1\"", "'+1"},
      {"-1", "'-1"},
      {"@x", "'@x"},
      {"Zoë €", "Zoë €"}};
  std::string file = "name,key\n";
  std::string expected;
  for (const auto& [cell, copy] : ids) {
    file += cell + "," + a_ + "\n";
    expected += '"' + copy + "\"," + public_keys({a_});
  }
  for (const std::string& input : {file, utf16(file, /*is_big_endian=*/false)}) {
    EXPECT_EQ(Folder().run("griffin pubkeys --keep-column name", input),
              (Outcome{0, expected, "griffin: standard input: skipped 1 header row\n"}));
  }
  EXPECT_THAT(read_file(utf16("\"", true) + bytes("d83dde00d83d") + utf16("\"," + a_, true),
                        {.kept_column = "1"})
                  .rows,
              ElementsAre("\U0001F600\uFFFD|" + a_));
  EXPECT_THAT(Folder().run("griffin pubkeys", join({"#1," + a_, "2," + b_})),
              stops_with("skipped 1 comment that could hold a row", public_keys({b_}), 0));
}

TEST_F(Layout, NoRowVanishesAsAComment) {
  const ReadOptions marks{.marks_invalid = true};
  EXPECT_THAT(
      read_file(join({a_, "#NV", "#BEZUG!", "#CALC!", "########", "# note", "#note", "#" + b_, b_}),
                marks)
          .rows,
      ElementsAre(a_, "invalid", "invalid", "invalid", "commented", b_));
  EXPECT_THAT(read_file(join({"1," + a_, "#2,abc", "# 3," + a_, "#AL," + a_, "# so, then", "#note",
                              "4," + b_}),
                        marks)
                  .rows,
              ElementsAre(a_, "commented", "commented", "commented", b_));
  EXPECT_THAT(read_file(join({a_ + ";a", "#VALEUR!;b", "####;c"}), marks).rows,
              ElementsAre(a_, "invalid", "commented"));
}

TEST_F(Layout, TheKeyIsNeverKeptUnnoticed) {
  expect_error({"1," + a_}, "--keep-column would copy column 2, which holds the key",
               {.kept_column = "2"});
  expect_error({a_}, "which holds the key", {.kept_column = "1"});
  expect_error({"1," + a_}, "there is no column 3 to keep", {.kept_column = "3"});
  const ReadOptions options{.scalar_column = "2", .kept_column = "1", .marks_invalid = true};
  expect_error({"1," + a_, "was " + b_ + "," + b_},
               "line 2: --keep-column would copy column 1, which repeats", options);
  const std::string command = "griffin pubkeys --column 2 --keep-column 1 --on-invalid mark";
  for (const std::string& row : {id_ + "," + b_, "old " + id_ + "," + b_, id_ + "," + kZero}) {
    EXPECT_THAT(Folder().run(command, join({"hi," + a_, row})).err,
                HasSubstr("warning: standard input, line 2: --keep-column copies column 1, which "
                          "here could be a key"));
  }
  EXPECT_EQ(Folder().run(command, point_ + "," + a_).err, "");
  EXPECT_THAT(read_file(join({a_ + ",al", b_ + ",bo"}), options).rows,
              ElementsAre("|invalid", "|invalid"));
  EXPECT_THAT(read_file(join({"1," + a_, b_ + ",2", b_, "4,5"}), options).rows,
              ElementsAre("1|" + a_, "|invalid", "|invalid", "4|invalid"));
}

/// A file of odd rows, and what it holds.
std::pair<std::string, Lines> random_file(std::mt19937& random, bool has_columns) {
  const auto pick = [&](const Lines& choices) { return choices[random() % choices.size()]; };
  std::string file = has_columns ? "Title\nid,key\n" : "";
  Lines rows;
  for (const std::string& key : random_keys(8, random())) {
    const bool is_valid = random() % 5 != 0;
    const std::string cell =
        pick({key, key, key, "0x" + key, " " + key, '"' + key + '"', key + " # x"});
    file += has_columns ? pick({"", "é", "\"a,b\"", "\"a\r\nb,\n\"", "\"\n\"\"\""}) + "," : "";
    file += (is_valid ? cell : pick({key.substr(1), key + "0", "g" + key.substr(1), "1"})) +
            pick({"\n", "\n", "\r\n", "\r", "\n\n", "\r\n# \"c\r\n"});
    rows.push_back(is_valid ? key : "invalid");
  }
  return {file, rows};
}

TEST(Boundaries, OfReadsPiecesAndPartsChangeNothingWhereverTheyFall) {
  std::mt19937 random(1);
  const ReadOptions options{.marks_invalid = true};
  for (int round = 0; round < 8; ++round) {
    auto [file, rows] = random_file(random, round % 2 == 0);
    if (round % 4 >= 2) file = utf16(file, round >= 4);
    const Reading general = read_file(file, options, {.uses_fast_path = false});
    ASSERT_EQ(general.rows, rows) << file << general.error;
    for (std::int64_t size = 1; size <= std::ssize(file); size += round < 2 ? 1 : 7) {
      ASSERT_EQ(read_file(file, options, tiny_portion(size, 1 << 20)), general) << size << file;
      ASSERT_EQ(read_file(file, options, tiny_portion(1 << 20, size)), general) << size << file;
      ASSERT_EQ(read_file(file, options, {}, size + 15), general) << size << file;
    }
  }
}

TEST(Vectors, OfEveryWidthReadAndWriteHexAlike) {
  const std::string digits = random_keys(1)[0] + random_keys(2)[1] + "9f";
  // Each turn leaves out the best of the instruction sets that remain.
  for (std::int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    for (const std::size_t size : {32, 33, 65}) {
      std::vector<std::uint8_t> value(size);
      std::string line(2 * size + 1, ' ');
      ASSERT_TRUE(cli::simd::decode_hex(digits.data(), value));
      EXPECT_EQ(std::string(value.begin(), value.end()), bytes(digits.substr(0, 2 * size)));
      cli::simd::encode_hex_lines(value, size, line.data());
      EXPECT_EQ(line, digits.substr(0, 2 * size) + "\n");
      for (int byte = 0; byte < 256; ++byte) {
        std::string changed = digits;
        changed[(byte + 7) % (2 * size)] = static_cast<char>(byte);
        EXPECT_EQ(cli::simd::decode_hex(changed.data(), value), std::isxdigit(byte) != 0);
      }
    }
    EXPECT_EQ(cli::simd::count_line_endings(join(Lines(100, "a\r\r\n"), "\n")), 300);
    EXPECT_EQ(cli::simd::find_line_ending(digits + "\r" + digits, 3), digits.size());
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace griffin::test
