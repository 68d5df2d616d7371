// Files as databases and data frames write them. A and B in angle brackets stand for two keys.
#include "oracle.h"
#include "program.h"
#include "reading.h"

namespace griffin::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Exports : public testing::Test {
 protected:
  [[nodiscard]] std::string filled(std::string text) const {
    for (const auto& [mark, value] : {std::pair("<A>", keys_[0]), std::pair("<B>", keys_[1]),
                                      std::pair("<->", std::string(66, '-'))}) {
      while (text.find(mark) != std::string::npos) text.replace(text.find(mark), 3, value);
    }
    return text;
  }

  Folder folder_;
  std::vector<std::string> keys_ = random_keys(2);
};

TEST_F(Exports, GiveTheirKeysUnaided) {
  for (const std::string pattern :
       {// psql: aligned, with -t, with a border, with -A, and COPY.
        "   key   \n<->\n <A>\n <B>\n(2 rows)\n\n",
        " id | to  | raw \n----+-----+<->\n  1 | A,B | \\x<A>\n  2 |     | \\x<B>\n(2 rows)\n\n",
        " a | b \n---+<->\n 1 | <A>\n 2 | <B>\n(2 rows)\n\n",
        " ?column? \n<->\n <A>\n <B>\n(2 Zeilen)\n\n",
        "  1 | \\x<A> | 2024-01-05 10:00:00\n  2 | \\x<B> | 2024-01-05 10:00:00\n\n",
        "+----+<->+\n| id | key |\n+----+<->+\n|  1 | <A> |\n|  2 | <B> |\n+----+<->+\n(2 rows)\n",
        "id|encode\n1|<A>\n2|<B>\n(2 rows)\n", "1\tal\t\\\\x<A>\n2\t\\N\t\\\\x<B>\n",
        // sqlite3: list, quote, column and tcl.
        "1|al|<A>\n2|Smith, Jo|<B>\n", "'id','name','raw'\n1,'O''Neil, Jo',X'<A>'\n2,NULL,X'<B>'\n",
        "id  name       key\n--  ---------  <->\n1   al         <A>\n2   Bob Smith  <B>\n",
        "\"1\" \"a \\\"b\\\"\" \"<A>\"\n\"2\" \"c\" \"<B>\"\n",
        // pandas' to_string, numpy.savetxt and Spark.
        "        name                key\n0         al  <A>\n1  Bob Smith  <B>\n",
        "# name key\nal <A>\nbo <B>\n", "_c0,_c1\n\"a \\\"b\\\", c\",<A>\n\"C:\\\",<B>\n",
        "_c0\n<A>\n<B>\n",
        // Two exports that were joined with cat.
        "id,key\n1,<A>\nid,key\n2,<B>\n"}) {
    const Reading reading = read_file(filled(pattern));
    EXPECT_EQ(reading.rows, keys_) << pattern << reading.error;
    EXPECT_EQ(reading.error, "") << pattern;
  }
}

TEST_F(Exports, SpacesSeparateAPointFromItsScalar) {
  const std::string point = public_key(keys_[1]);
  for (const char* comment : {"", " # first, of one"}) {
    EXPECT_THAT(folder_.run("griffin tweak", point + "  " + keys_[0] + comment),
                prints(tweaked(point, keys_[0]) + "\n"));
  }
}

TEST_F(Exports, ADelimiterMayBeGiven) {
  for (const auto& [option, separator] :
       {std::pair(":", ":"), std::pair("tab", "\t"), std::pair("' '", " ")}) {
    const std::string file = join({"a,b" + (separator + keys_[0]), "c;d" + (separator + keys_[1])});
    EXPECT_THAT(folder_.run(std::string("griffin pubkeys --delimiter ") + option, file),
                prints(public_keys(keys_)));
  }
  EXPECT_THAT(folder_.run("griffin pubkeys --delimiter a"), stops_with("--delimiter", "", 2));
}

TEST_F(Exports, SeveralFilesEachHaveTheirOwnHeader) {
  folder_.write("a", filled("id,key\n1,<A>\n"));
  folder_.write("b", filled("key;id\n<B>;2\n"));
  folder_.write("bad", filled("id,key\n3,<A>\n4,153\n"));
  const std::string rows = "\"1\"," + public_keys({keys_[0]}) + "\"2\"," + public_keys({keys_[1]});
  EXPECT_EQ(
      folder_.run("griffin pubkeys a - --keep-column id <b"),
      (Outcome{
          0, rows,
          "griffin: a: skipped 1 header row\ngriffin: standard input: skipped 1 header row\n"}));
  EXPECT_THAT(folder_.run("griffin pubkeys a bad b -o out"), stops_with("bad, line 3: "));
  EXPECT_THAT(folder_.run("griffin pubkeys a absent"), stops_with("absent: cannot open"));
  EXPECT_THAT(folder_.run("ls"), prints("a\nb\nbad\n"));
}

TEST_F(Exports, AWrappedTableIsNotTakenForShortKeys) {
  const std::string rest = keys_[0].substr(0, 60) + "\n" + keys_[0].substr(60) + "\n\n";
  for (const std::string& file :
       {rest, filled("key\n<->\n") + rest, filled("id  key\n--  <->\n1   ") + rest}) {
    for (const cli::Spelling spelling : {cli::Spelling::hex64, cli::Spelling::hex}) {
      EXPECT_THAT(read_file(file, {.spelling = spelling, .marks_invalid = true}).error,
                  HasSubstr("wraps its cells"))
          << file;
    }
  }
}

TEST_F(Exports, OtherFormatsAreNamedWhateverTheOptions) {
  const std::string noise = bytes(join(random_keys(4), ""));
  const std::string zip = "PK\3\4" + noise.substr(0, 26);
  const std::vector<std::pair<std::string, std::string>> cases{
      {folder_.run("gzip", join(keys_)).out, "gzip; pipe it through zcat"},
      {zip + "keys.csv" + noise, "a zip archive"},
      {zip + "[Content_Types].xml" + noise, "an xlsx workbook"},
      {"PAR1\x15" + noise, "a Parquet file"},
      {filled("[\"<A>\", \"<B>\"]"), "JSON"},
      {"[" + std::string(77, '7') + ", " + std::string(77, '8') + "]", "JSON"},
      {filled("{\n  \"key\": \"<A>\"\n}\n"), "JSON"},
      {folder_.run("base64", bytes(keys_[0])).out, "base64"},
      {folder_.run("base64", noise).out, "base64"}};
  for (const auto& [file, name] : cases) {
    for (const std::string spelling : {"hex64", "hex", "dec", "bin"}) {
      const Outcome outcome = folder_.run("griffin pubkeys --input-format " + spelling, file);
      EXPECT_THAT(outcome, stops_with(name)) << spelling;
      EXPECT_THAT(outcome.err, testing::Not(HasSubstr("say --input-format")));
    }
  }
  EXPECT_THAT(folder_.run("griffin pubkeys", noise).err, testing::Not(HasSubstr("--input-format")));
}

TEST_F(Exports, AnIdMayStartWithAHashSignUnderAHeader) {
  EXPECT_THAT(read_file(filled("id,key\n#1001,<A>\n# a remark, no more\n#1002,\n#b,<B>\n"),
                        {.kept_column = "id", .marks_invalid = true})
                  .rows,
              ElementsAre("#1001|" + keys_[0], "#1002|invalid", "#b|" + keys_[1]));
  EXPECT_EQ(read_file(filled("id,key\n#1,<A>\n#2,<B>\n")).rows, keys_);
  const Reading spaced =
      read_file(filled("id  key\n#1  <A>\n# <A>\n#<A>\n# a remark\nBo B  <B>\n"));
  EXPECT_THAT(spaced.rows, ElementsAre(keys_[0], "commented", "commented", keys_[1]));
}

TEST_F(Exports, EmptyLinesThatShiftResultsAreCounted) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"<A>\n\n \n<B>\n\n", "2 empty lines"},
      {"key\n\n<A>\n<B>\n", "1 empty line"},
      {"1,<A>\n,\n2,<B>\n", "1 empty line"},
      {"<A>\r\r\n<B>\r\r\n", "1 empty line"},
      {"<A>" + std::string(300'001, '\n') + "<B>", "300000 empty lines"}};
  for (const auto& [file, count] : cases) {
    EXPECT_THAT(folder_.run("griffin pubkeys", filled(file)),
                stops_with("skipped " + count, public_keys(keys_), 0));
  }
  EXPECT_THAT(read_file(filled("key\n<A>\n\"\"\n<B>\n"), {.marks_invalid = true}).rows,
              ElementsAre(keys_[0], "invalid", keys_[1]));
}

}  // namespace
}  // namespace griffin::test
