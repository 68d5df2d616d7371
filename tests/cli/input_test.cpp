// What the reader tolerates, and what it refuses.
#include <algorithm>
#include <cctype>

#include "oracle.h"
#include "program.h"

namespace griffin::test {
namespace {

const std::string kBom = "\xef\xbb\xbf";

std::string upper(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](char c) { return std::toupper(c); });
  return text;
}

class Input : public testing::Test {
 protected:
  Folder folder_;
  std::vector<std::string> keys_ = random_keys(2);
  std::string a_ = keys_[0];
  std::string b_ = keys_[1];
  std::string point_ = public_key(b_);
};

TEST_F(Input, OrdinaryFilesGiveTheSameAsCleanOnes) {
  const std::vector<std::string> files{
      a_ + "\n" + b_,
      join(keys_, "\r\n"),
      join(keys_, "\r"),
      join(keys_, "\r\r\n"),
      upper(join(keys_)),
      join({"0x" + a_, "0X" + b_}),
      join({"  " + a_ + "\t", "\t" + b_ + " "}),
      join({kBom + a_, kBom + "# Joined with cat.", b_}),
      join({"", "# " + b_, a_ + "  # first, of two", " \t", "  #", b_, ""})};
  for (const std::string& file : files) {
    EXPECT_THAT(folder_.run("griffin pubkeys", file), prints(public_keys(keys_))) << file;
  }
  EXPECT_THAT(folder_.run("griffin multiply", " 0x" + upper(point_) + " , 0x" + a_ + " # ECDH\r\n"),
              prints(product(point_, a_) + "\n"));
}

TEST_F(Input, WithNoRowsGivesAWarning) {
  for (const char* file : {"", "# Nothing yet.\n\n"}) {
    EXPECT_THAT(folder_.run("griffin pubkeys", file), stops_with("holds no rows", "", 0));
  }
}

TEST_F(Input, AnythingButAKeyIsRefusedWithItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"153", "the key has 3 digits, but must have exactly 64 in hex; it could be decimal"},
      {a_.substr(1), "the key has 63 digits, but must have exactly 64 in hex; it may be cut off"},
      {a_ + "0", "the key has 65 digits"},
      {a_ + b_, "the key has 128 digits"},
      {"0x", "the key is missing"},
      {"1.2E+63", "the key was rounded to a number"},
      {"#VALUE!", "a spreadsheet's error mark"},
      {"private_key", "this is text, not hex; if it is a header"},
      {'"' + a_ + '"', "the key has quotes"},
      {"7," + a_, "the row has several columns"},
      {a_ + ";", "the row has several columns"},
      {a_ + " " + b_, "the key has a space in it"},
      {a_ + "\xc2\xa0", "the key has a character outside ASCII"},
      {a_ + "#1", "digit 65 of the key is not a hex digit"},
      {"-" + a_.substr(1), "digit 1 of the key is not"},
      {a_ + '\0', "the line holds control characters or binary data"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(folder_.run("griffin pubkeys", join({b_, "", line, b_})),
                stops_with("standard input, line 3: " + cause, public_keys({b_})));
  }
}

TEST_F(Input, TheNeighboursOfTheHexDigitsAreNotDigits) {
  for (const char wrong : std::string("/:@G`g\x10\xb1\xe1")) {
    for (const int place : {30, 63}) {
      std::string key = a_;
      key[place] = wrong;
      EXPECT_THAT(folder_.run("griffin pubkeys", key), stops_with("line 1: ")) << key;
    }
  }
}

TEST_F(Input, AnythingButAPairIsRefusedWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"point,scalar", "this is text, not hex"},
      {point_, "the row has one column"},
      {point_ + ";" + a_, "the row must be point,scalar with a comma"},
      {point_ + "," + a_ + ",", "the row has 3 columns"},
      {"," + a_, "the point is missing"},
      {point_ + ",", "the scalar is missing"},
      {a_ + "," + point_, "the second column is a point"},
      {point_.substr(1) + "," + a_, "the point must have 66, 130 or 64 hex digits, but has 65"},
      {"04" + point_.substr(2) + "," + a_, "a point of 66 digits must start with 02 or 03"},
      {"06" + a_ + b_ + "," + a_, "a point of 130 digits must start with 04"},
      {point_ + "," + a_.substr(2), "the scalar has 62 digits"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(folder_.run("griffin tweak", line), stops_with("line 1: " + cause));
  }
}

TEST_F(Input, Utf16IsNamed) {
  std::string little_endian;
  for (const char c : a_ + "\r\n") little_endian += {c, '\0'};
  for (const std::string& file :
       {"\xff\xfe" + little_endian, little_endian, '\0' + little_endian}) {
    EXPECT_THAT(folder_.run("griffin pubkeys", file), stops_with("line 1: the text is UTF-16"));
  }
}

TEST_F(Input, ALineOverAMegabyteIsRefusedWithoutWaitingForItsEnd) {
  const std::string longest = "#" + std::string(999'999, '-');
  EXPECT_THAT(folder_.run("griffin pubkeys", join({longest, a_})), prints(public_keys({a_})));
  EXPECT_THAT(folder_.run("griffin pubkeys", join({longest + "-", a_})),
              stops_with("line 1: the line is longer than 1 MB"));
  EXPECT_THAT(folder_.run("griffin pubkeys /dev/zero"), stops_with("longer than 1 MB"));
}

TEST_F(Input, LinesAreCountedAcrossThreadsAndBlocks) {
  constexpr int kRepeats = 2000;
  const std::string comments = join(std::vector<std::string>(50, std::string(99, '#')), "\r\n");
  const std::string file = join(std::vector(kRepeats, a_ + "\r" + comments + b_ + "\n\n"), "");
  const std::string results = join(std::vector(kRepeats, public_keys(keys_)), "");
  const std::string last_line = "line " + std::to_string(kRepeats * 53 + 1) + ": ";
  EXPECT_THAT(folder_.run("griffin pubkeys", file + "oops\n" + a_), stops_with(last_line, results));
  EXPECT_THAT(folder_.run("cat | griffin pubkeys", file + kZero), stops_with(last_line, results));
}

TEST_F(Input, APipeMayPauseInsideAKeyOrALineEnding) {
  const std::string pause = "; sleep 0.25; printf ";
  EXPECT_THAT(folder_.run("(printf " + a_.substr(0, 9) + pause + a_.substr(9) + "'\\r'" + pause +
                          "'\\noops') | griffin pubkeys"),
              stops_with("line 2: ", public_keys({a_})));
}

TEST_F(Input, APipeIsAnsweredWhileItIsStillOpen) {
  EXPECT_THAT(folder_.run("coproc griffin pubkeys; echo " + a_ +
                          " >&${COPROC[1]}; read -r line <&${COPROC[0]}; echo $line"),
              prints(public_keys({a_})));
}

TEST_F(Input, ThatCannotBeReadIsNamed) {
  EXPECT_THAT(folder_.run("griffin pubkeys absent"),
              stops_with("absent: cannot open: No such file"));
  EXPECT_THAT(folder_.run("griffin pubkeys ."), stops_with(".: cannot read: Is a directory"));
}

TEST_F(Input, AScalarFileHoldsExactlyOneScalar) {
  folder_.write("points", point_);
  const std::string command = "griffin multiply points --scalar-file -";
  EXPECT_THAT(folder_.run(command, "\n"), stops_with("there is no scalar in it"));
  EXPECT_THAT(folder_.run(command, join(keys_)), stops_with("line 2: a second scalar"));
  EXPECT_THAT(folder_.run(command, join({a_, "12"})),
              stops_with("line 2: the scalar has 2 digits"));
  EXPECT_THAT(folder_.run("griffin multiply --scalar-file -", a_), stops_with("cannot hold both"));
}

TEST_F(Input, AKeyGivenAsAnArgumentIsNeitherUsedNorShown) {
  EXPECT_THAT(folder_.run("griffin pubkeys " + a_), stops_with("Keys are read from a file"));
  EXPECT_THAT(folder_.run("griffin tweak --scalar-file 0x" + a_), stops_with("Keys are read from"));
  EXPECT_THAT(folder_.run("griffin multiply - --scalar " + a_), stops_with("--scalar", "", 2));
}

}  // namespace
}  // namespace griffin::test
