// Titles, headers and columns: what is found unaided, and what is never guessed.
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
      {{"Date,2024-01-05", "name,value", "al," + a_, "bo," + b_},
       "skipped 1 title row and 1 header row"},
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
                      "5feceb****57e9",
                      "5fecebXXXX57e9",
                      "5feceb\u2022\u202257e9",
                      "...27fb57e9",
                      "5fec eb66 ffc8",
                      "<NA>",
                      "\\N",
                      "(null)",
                      "[object Object]",
                      "Infinity",
                      "System.Byte[]",
                      "#Deleted",
                      kWif};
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
  expect_error({"user1,oops", "user2," + b_}, "line 1: the line could be a header or a row");
  expect_error({"al,", "bo," + b_}, "line 1: the key is missing");
  for (const std::string first : {"al,", "al,<NA>", "al,5fec eb66"}) {
    const Lines file{first, "bo,revoked", "cy," + b_};
    expect_error(file, "line 1: ");
    EXPECT_THAT(read_file(join(file), {.marks_invalid = true}).rows,
                ElementsAre("invalid", "invalid", b_));
  }
  expect_error({"<NA>", "revoked", b_}, "line 1: ");
  expect_error({"name,key", "al,oops", "bo," + b_}, "line 2: the key is text");
  expect_error({"name,key", "al,key to come", "bo," + b_}, "line 2: the key is text");
  expect_error({"name,key,note", "al,153,x"}, "line 2: the key has 3 digits");
  expect_error({"1,2E+63", b_}, "line 1: the key was rounded");
  expect_error({"hello", "world"}, "line 1: the key is text");
  EXPECT_THAT(read_file(join({"", "oops", b_})).notes, HasSubstr("line 2 was taken as the header"));
}

TEST_F(Layout, AHeaderThatNamesTheKeySettlesItsColumn) {
  for (const std::string header : {"txid,secret", "txid,key", "pubkey,private_key", "salt,Key"}) {
    EXPECT_THAT(read_file(join({header, id_ + "," + a_})).rows, ElementsAre(a_)) << header;
  }
  // The hash does not stand in for a key that is damaged.
  for (const std::string& key :
       {a_.substr(1), std::string("1.2E+63"), std::string(), std::string("153"), kWif}) {
    EXPECT_THAT(
        read_file(join({"txid,secret", id_ + "," + key, id_ + "," + a_}), {.marks_invalid = true})
            .rows,
        ElementsAre("invalid", a_))
        << key;
  }
  EXPECT_THAT(read_file(join({"txid,secret", id_ + "," + a_}), {.kept_column = "txid"}).rows,
              ElementsAre(id_ + "|" + a_));
}

TEST_F(Layout, TwoColumnsThatCouldBeTheKeyAreNamed) {
  expect_error(
      {"old_key,new_key", id_ + "," + a_},
      R"(line 2: column 1 ("old_key") and column 2 ("new_key") could both be the key; choose with --column)");
  expect_error({id_ + "," + a_}, "line 1: column 1 and column 2 could both");
  expect_error({id_ + ",", id_ + "," + a_}, "line 2: column 1 and column 2 could both",
               {.marks_invalid = true});
  expect_error({"7,153"}, "could both be", {.spelling = cli::Spelling::dec});
  for (const Lines& file : {Lines{"id,value", "1,1.2E+20"}, Lines{"1,oops"}}) {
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

TEST_F(Layout, APaddedTitleOverBareColumnsIsToldHowToBeAComment) {
  for (const std::string& row : {"al," + a_ + ",x", a_ + ",al,x", "al,x,y," + a_}) {
    const std::string error = read_file(join({"Wallet export,,", row})).error;
    EXPECT_THAT(error, testing::MatchesRegex("line 1: [^#]*start it with #"));
    EXPECT_THAT(read_file(join({"# Wallet export,,", row})).rows, ElementsAre(a_));
  }
}

TEST_F(Layout, AHashIsNeverGuessedToBeTheKey) {
  for (const std::string& key :
       {kWif, "p2wpkh:K" + kWif, "xprv" + std::string(107, 'z'), std::string(77, '7')}) {
    expect_error({"al," + key + "," + id_}, "line 1: column 2 and column 3 could both be the key");
  }
  expect_error({"wif,value", "," + id_}, "the key is missing");
  for (const std::string name : {"txid_hex", "keyhash", "Tx ID", "SHA-256", "chain_code"}) {
    const Lines file{"name," + name, "al," + id_};
    expect_error(file, "would be read as the key, but its name says otherwise");
    expect_error({name + ",wif", id_ + "," + kWif}, "the key is in base58");
    EXPECT_THAT(read_file(join(file), {.scalar_column = name}).rows, ElementsAre(id_));
  }
  expect_error({"txid,scalar", id_ + "," + a_}, "would be read as the point", pairs_);
}

TEST_F(Layout, AHeaderInACommentIsCheckedLikeAnyOther) {
  expect_error({"# Export", "# name,pubkey", "al," + a_},
               R"(line 2: column 2 ("pubkey") would be read as the key)");
  for (const std::string comment : {"# pubkey", "#txid", "# Public key (hex)"}) {
    expect_error({"# Export", comment, "", a_}, "line 2: column 1");
    EXPECT_THAT(read_file(join({comment, a_}), {.scalar_column = "1"}).rows, ElementsAre(a_));
  }
  expect_error({"# secret,value", "," + a_}, "the key is missing");
  EXPECT_THAT(read_file(join({"# k,P", a_ + "," + id_}), pairs_).rows,
              ElementsAre("02" + id_ + "|" + a_));
  for (const Lines& file : {Lines{"# name,key", "al," + a_}, Lines{"# pubkey", "al," + a_},
                            Lines{"# To make public keys", a_}, Lines{"# pubkey", "key", a_},
                            Lines{"# Private keys, one to a row", "al," + a_},
                            Lines{"# Export", "sep=|", "al|" + a_}}) {
    EXPECT_THAT(read_file(join(file)).rows, ElementsAre(a_)) << join(file);
  }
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
  expect_error({"key,key", a_ + "," + b_}, "more than one column is named \"key\"",
               {.scalar_column = "key"});
}

TEST_F(Layout, ThePointComesFirstUnlessColumnsAreNamedOrGiven) {
  const auto pair = ElementsAre(point_ + "|" + a_);
  EXPECT_THAT(read_file(join({"id;point;scalar", "1;" + point_ + ";" + a_}), pairs_).rows, pair);
  EXPECT_THAT(read_file(id_ + "\t" + a_, pairs_).rows, ElementsAre("02" + id_ + "|" + a_));
  for (const char* header :
       {"scalar,point", "key,public key (x only)", "key,pub", "k,P", "tweak,x", "value,pubkey"}) {
    EXPECT_THAT(read_file(join({header, a_ + "," + id_}), pairs_).rows,
                ElementsAre("02" + id_ + "|" + a_))
        << header;
    EXPECT_THAT(read_file(join({header, a_ + "," + point_}), pairs_).rows, pair) << header;
  }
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
  EXPECT_THAT(read_file(join({"al\t1\t" + a_, "\t#\tnote"}), marks).rows,
              ElementsAre(a_, "commented"));
}

TEST_F(Layout, ErrorMarksAreToldFromComments) {
  const auto rows_around = [&](const std::string& line) {
    return read_file(join({line, a_, line, b_}), {.marks_invalid = true}).rows;
  };
  for (const char* comment :
       {"#TODO", "#BTC", "#BTC/ETH", "#密钥", "#КЛЮЧИ", "#why?", "#Do not share!"}) {
    EXPECT_THAT(rows_around(comment), ElementsAre(a_, b_)) << comment;
  }
  for (const char* mark :
       {"#Error", "#Deleted", "#Num!", "#Name?", "#DIV/0!", "#Н/Д", "#¡VALOR!", "#N/A Field"}) {
    EXPECT_THAT(rows_around(mark), ElementsAre("invalid", a_, "invalid", b_)) << mark;
  }
  EXPECT_THAT(read_file(join({"####", "####", a_})).rows,
              ElementsAre("commented", "commented", a_));
}

TEST_F(Layout, AFileWhoseIdsAllStartWithAHashSignIsRefused) {
  const Folder folder;
  for (const std::string header : {"", "Keys\n"}) {
    EXPECT_THAT(folder.run("griffin pubkeys -o out", header + join({"#1," + a_, "#2," + b_})),
                stops_with("it holds no rows but 2 comments that could hold a row; quote an ID"));
  }
  EXPECT_THAT(folder.run("ls -A"), prints(""));
  // More than the reader looks through for the first row.
  EXPECT_THAT(folder.run("griffin pubkeys", join(Lines(40'000, "#1," + a_)) + "2," + b_),
              stops_with("skipped 40000 comments", public_keys({b_}), 0));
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

}  // namespace
}  // namespace griffin::test
