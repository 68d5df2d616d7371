// What the reader tolerates, and what it refuses.
#include <algorithm>
#include <cctype>

#include "oracle.h"
#include "program.h"
#include "reading.h"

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
      upper(join(keys_)),
      join({"0x" + a_, "0X" + b_}),
      join({"  " + a_ + "\t", "\t" + b_ + " "}),
      join({kBom + a_, kBom + "# Joined with cat.", b_}),
      join({'"' + a_ + '"', "'" + b_ + "'"}),
      join({"=\"" + a_ + '"', "'" + b_ + "\xc2\xa0", ",,"}),
      utf16(kBom + join(keys_, "\r\n"), false),
      utf16(kBom + join(keys_), true),
      utf16(join(keys_), false),
      utf16(join(keys_), true),
      join({"1," + a_, "\"Smith, \"\"Jo\"\"\"," + b_}),
      join({a_ + ";1,5", b_ + " ; 2", ";"}),
      join({"Order #5\t" + a_ + "\t", "\t" + b_ + "\tnote"}),
      join({"sep=|", "a,b|" + a_, "c|" + b_}),
      join({"", "# " + b_, a_ + "  # first, of two", "  #", b_, " \t", ""})};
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
      {"153", "the key has 3 digits, but must have exactly 64 in hex"},
      {a_.substr(1), "the key has 63 digits, but must have exactly 64 in hex; it may be cut off"},
      {a_ + "0", "the key has 65 digits"},
      {a_ + b_, "the key has 128 digits"},
      {"0x", "the key is missing"},
      {"1.2E+63", "the key was rounded to a number"},
      {"#VALUE!", "the key is a spreadsheet's error mark"},
      {"private_key", "the key is text, not digits"},
      {'"' + a_, "the key has a stray quote"},
      {"\"\"", "the key is missing"},
      {"7," + a_, "the key has a separator in it"},
      {a_ + ";", "the key has a separator in it"},
      {a_ + " " + b_, "the key has a space in it"},
      {a_ + "\xe2\x80\xa6", "the key has a character outside ASCII"},
      {a_ + "#1", "the key has a stray character at place 65"},
      {"-" + a_.substr(1), "the key has a stray character at place 1"},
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

      {point_, "the row has one column"},
      {"," + a_, "the point is missing"},
      {point_ + ",", "the scalar is missing"},
      {a_ + "," + point_, "column 2 holds a point, but the point must come first"},
      {point_.substr(1) + "," + a_, "the point has 65 digits, but must have 66"},
      {"04" + point_.substr(2) + "," + a_,
       "the point has 66 digits, but must have 66 that start with 02 or 03"},
      {"06" + a_ + b_ + "," + a_,
       "the point has 130 digits, but must have 66 that start with 02 or 03, 130 that start with "
       "04"},
      {point_ + "," + a_.substr(2), "the scalar has 62 digits"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(folder_.run("griffin tweak", line), stops_with("line 1: " + cause));
  }
}

TEST_F(Input, BrokenUtf16AndUtf32AreNamed) {
  const std::string text = utf16(kBom + join({"12", "153"}), /*is_big_endian=*/false);
  EXPECT_THAT(folder_.run("griffin pubkeys --input-format dec", text.substr(0, text.size() - 3)),
              stops_with("line 2: the UTF-16 text ends within a character",
                         public_keys({std::string(63, '0') + "c"})));
  EXPECT_THAT(folder_.run("griffin pubkeys", a_ + "\n" + utf16(b_, false)),
              stops_with("line 2: the line holds control characters or binary data, or is UTF-32, "
                         "or UTF-16 in a file",
                         public_keys({a_})));
  EXPECT_THAT(folder_.run("griffin pubkeys", "\xff\xfe" + utf16(utf16(a_, false), false)),
              stops_with("line 1: "));
}

TEST_F(Input, ShortKeysAreReadAsTheyAreSaidToBeSpelt) {
  const auto padded = [](const std::string& digits) {
    return std::string(64 - digits.size(), '0') + digits;
  };
  const std::string order =
      "115792089237316195423570985008687907852837564279074904382605163141518161494337";
  EXPECT_THAT(folder_.run("griffin pubkeys --input-format hex", join({"153", "0xF", a_})),
              prints(public_keys({padded("153"), padded("f"), a_})));
  EXPECT_THAT(folder_.run("griffin pubkeys --input-format dec",
                          join({"153", "0004294967296", order.substr(0, 77) + "6"})),
              prints(public_keys({padded("99"), padded("100000000"), kOrder.substr(0, 63) + "0"})));

  const std::vector<std::pair<std::string, std::string>> cases{
      {order, "the key is out of range: it must be"},
      // 2^256 + 1, which would wrap round to 1.
      {"115792089237316195423570985008687907853269984665640564039457584007913129639937",
       "the key is out of range: it is 2^256"},
      {order + order, "the key is out of range: it is 2^256"},
      {order.substr(0, 15) + std::string(10, '0'), "the key was rounded"},
      {"1.2E+63", "the key was rounded"},
      {"0x99", "the key is not a decimal number"},
      {"9a", "the key is not a decimal number"},
      {"-1", "the key has a stray character at place 1"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(folder_.run("griffin pubkeys --input-format dec", line),
                stops_with("line 1: " + cause));
  }
  EXPECT_THAT(folder_.run("griffin pubkeys --input-format hex64", a_.substr(1)),
              stops_with("exactly 64"));
  EXPECT_THAT(folder_.run("griffin pubkeys --input-format hex", "1" + a_),
              stops_with("at most 64"));
}

TEST_F(Input, PackedRowsGoInAndOut) {
  const std::string packed = " --input-format bin --output-format bin";
  EXPECT_THAT(folder_.run("cat | griffin pubkeys" + packed, bytes(a_ + b_)),
              prints(bytes(public_key(a_) + point_)));
  for (const std::string format : {"compressed", "uncompressed", "xonly"}) {
    const std::string point = public_key(b_, format);
    const std::string options = packed + (format == "xonly" ? " --point-format xonly" : "");
    EXPECT_THAT(folder_.run("griffin tweak" + options, bytes(point + a_ + point + kOne)),
                prints(bytes(tweaked(point, a_) + tweaked(point, kOne))));
  }
  std::vector<std::string> keys{a_};
  for (const char digit : std::string("123456")) keys.emplace_back(64, digit);
  EXPECT_THAT(folder_.run("griffin pubkeys --input-format bin", bytes(join(keys, ""))),
              prints(public_keys(keys)));
}

TEST_F(Input, WhatIsNotPackedRowsIsRefusedAsBin) {
  const std::string command = "griffin pubkeys --input-format bin --on-invalid mark";
  const std::string cut = bytes(a_ + b_).substr(0, 63);
  EXPECT_THAT(folder_.run(command, cut), stops_with("row 2: the last row has 31 of its 32 bytes"));
  EXPECT_THAT(folder_.run("cat | " + command, cut),
              stops_with("row 2: the last row has 31", public_keys({a_})));
  for (const std::string& text :
       {a_, kOne, join(std::vector(32, std::string(64, '1'))), join(random_keys(32)),
        utf16(a_, false), join(std::vector<std::string>(8, "153"))}) {
    EXPECT_THAT(folder_.run(command, text), stops_with("it is text"));
  }
  EXPECT_THAT(folder_.run("griffin tweak --input-format bin", bytes("ff" + a_ + b_)),
              stops_with("--point-format"));
  EXPECT_THAT(
      folder_.run("griffin tweak --input-format bin",
                  bytes(point_ + a_ + "04" + point_.substr(2) + a_)),
      stops_with("row 2: a point of 33 bytes must start with 02", tweaked(point_, a_) + "\n"));
}

TEST_F(Input, MarksKeepTheRowsAligned) {
  const std::string file = join({"key", "153", a_, "", kOrder, b_.substr(1), b_});
  const std::string count =
      "marked 3 invalid rows of 5; the first is standard input, line 2: the key has 3 digits";
  EXPECT_THAT(
      folder_.run("griffin pubkeys --on-invalid mark", file),
      stops_with(count, join({"invalid", public_key(a_), "invalid", "invalid", point_}), 0));
  const std::string zeros(66, '0');
  EXPECT_THAT(folder_.run("griffin pubkeys --on-invalid mark --output-format bin", file),
              stops_with(count, bytes(zeros + public_key(a_) + zeros + zeros + point_), 0));
  EXPECT_THAT(folder_.run("griffin multiply --on-invalid mark",
                          join({kOffTheCurve + "," + a_, point_ + "," + a_})),
              stops_with("line 1: the point", join({"invalid", product(point_, a_)}), 0));
  EXPECT_THAT(folder_.run("griffin multiply --on-invalid mark --point " + kOffTheCurve, a_),
              stops_with("--point"));
}

TEST_F(Input, ManyShortLinesTakeSeveralBatches) {
  EXPECT_THAT(
      folder_.run("(yes x || true) | (head -n 300000; echo " + a_ +
                  ") | griffin pubkeys --on-invalid mark | uniq -c"),
      stops_with("marked 300000 invalid rows", " 300000 invalid\n      1 " + public_keys({a_}), 0));
}

TEST_F(Input, AnInvalidRowEndsTheRunWhileThePipeIsStillOpen) {
  for (const std::string& line : {kZero, std::string("153")}) {
    EXPECT_THAT(folder_.run("mkfifo -m 600 fifo; exec 3<>fifo; echo " + line +
                            " >&3; exec <fifo; rm fifo; griffin pubkeys"),
                stops_with("line 1: the key"));
  }
}

TEST_F(Input, ALineOverAMegabyteIsRefusedWithoutWaitingForItsEnd) {
  const std::string longest = "#" + std::string(999'999, '-');
  EXPECT_THAT(folder_.run("griffin pubkeys", join({longest, a_})), prints(public_keys({a_})));
  EXPECT_THAT(folder_.run("griffin pubkeys", join({longest + "-", a_})),
              stops_with("line 1: the line is longer than 1 MB"));
  EXPECT_THAT(folder_.run("griffin pubkeys /dev/zero --on-invalid mark"),
              stops_with("longer than 1 MB"));
}

TEST_F(Input, LinesAreCountedAcrossThreadsAndBlocks) {
  constexpr int kRepeats = 2000;
  const std::string comments =
      join(std::vector<std::string>(50, "# " + std::string(97, '-')), "\r\n");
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
}

TEST_F(Input, AKeyGivenAsAnArgumentIsNeitherUsedNorShown) {
  EXPECT_THAT(folder_.run("griffin pubkeys " + a_), stops_with("Keys are read from a file"));
  EXPECT_THAT(folder_.run("griffin tweak --scalar-file 0x" + a_), stops_with("Keys are read from"));
  EXPECT_THAT(folder_.run("griffin multiply - --scalar " + a_), stops_with("--scalar", "", 2));
  EXPECT_THAT(folder_.run("griffin pubkeys " + kWif),
              stops_with("griffin: <51 characters>: no such file. Keys are read"));
  EXPECT_THAT(folder_.run("griffin devices " + kWif),
              stops_with("not expected: <51 characters>\n", "", 2));
}

}  // namespace
}  // namespace griffin::test
