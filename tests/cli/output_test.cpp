// Nothing is lost, and nothing partial poses as complete.
#include <csignal>

#include "oracle.h"
#include "program.h"
#include "reading.h"

namespace griffin::test {
namespace {

class Output : public testing::Test {
 protected:
  Output() {
    folder_.write("keys", join(keys_));
    folder_.write("out", "old\n");
  }

  void expect_nothing_changed() const {
    EXPECT_EQ(folder_.read("keys"), join(keys_));
    EXPECT_EQ(folder_.read("out"), "old\n");
    EXPECT_THAT(folder_.run("ls -A"), prints("keys\nout\n"));
  }

  Folder folder_;
  std::vector<std::string> keys_ = random_keys(100);
  std::string results_ = public_keys(keys_);
};

TEST_F(Output, ReplacesAFileAndKeepsItsMode) {
  EXPECT_THAT(folder_.run("chmod 640 out; griffin pubkeys keys -o out; stat -c %a out; ls -A"),
              prints("640\nkeys\nout\n"));
  EXPECT_EQ(folder_.read("out"), results_);
}

TEST_F(Output, KeepsItsOwnerUnlessItHoldsSecrets) {
  if (folder_.run("chown 123:456 out").status != 0) GTEST_SKIP() << "Only root gives files away";
  EXPECT_THAT(folder_.run("griffin pubkeys keys -o out; stat -c %u:%g out"), prints("123:456\n"));
  EXPECT_THAT(
      folder_.run("griffin multiply keys -o out --point " + public_key(kOne) + " && test -O out"),
      prints(""));
}

TEST_F(Output, GetsNoMessagesWhenTheStandardStreamsAreClosed) {
  folder_.write("table", "key\n" + join(keys_));
  for (const std::string closed : {"2>&-", ">&- 2>&-", "<&- 2>&-", "<&- >&- 2>&-"}) {
    EXPECT_THAT(folder_.run("griffin pubkeys table --stats -o new " + closed), prints(""));
    EXPECT_EQ(folder_.read("new"), results_) << closed;
  }
}

TEST_F(Output, AClosedStreamIsNoPlaceForRows) {
  EXPECT_THAT(folder_.run("griffin pubkeys keys >&-"), stops_with("standard output: cannot write"));
  EXPECT_THAT(folder_.run("griffin pubkeys keys -o /dev/stdout >&-"), stops_with("cannot write"));
  EXPECT_THAT(folder_.run("griffin pubkeys <&-"), stops_with("standard input: cannot read"));
  EXPECT_THAT(folder_.run("griffin pubkeys /dev/stdin <&-"), stops_with("cannot read"));
}

TEST_F(Output, SharedSecretsAreForTheOwnerAlone) {
  const std::string multiply = "griffin multiply keys --point " + public_key(kOne);
  EXPECT_THAT(folder_.run("umask 022; griffin pubkeys keys -o public; " + multiply +
                          " -o secret; " + multiply + " -o out; stat -c %a public secret out"),
              prints("644\n600\n600\n"));
  EXPECT_EQ(folder_.read("secret"), results_);
}

TEST_F(Output, IsUntouchedAfterAnInvalidRow) {
  EXPECT_THAT(folder_.run("griffin pubkeys -o out", join({kOne, kZero})), stops_with("line 2"));
  EXPECT_THAT(folder_.run("griffin pubkeys -o new", join({kOne, "12"})), stops_with("line 2"));
  expect_nothing_changed();
}

TEST_F(Output, IsNotEmptiedByAnInputWithNoRows) {
  EXPECT_THAT(folder_.run("true | griffin pubkeys -o out"),
              stops_with("holds no rows, so out is left as it was"));
  expect_nothing_changed();
  EXPECT_THAT(folder_.run("griffin pubkeys -o new && test -e new"),
              stops_with("holds no rows", "", 0));
}

TEST_F(Output, IsUntouchedWhenThereIsNoRoom) {
  EXPECT_THAT(folder_.run("ulimit -f 1; griffin pubkeys keys -o out"),
              stops_with("out: cannot write: File too large"));
  EXPECT_THAT(folder_.run("griffin pubkeys keys >/dev/full"), stops_with("No space left"));
  expect_nothing_changed();
}

TEST_F(Output, IsUntouchedAfterAKill) {
  // The pipe holds far less than is sent, so the program is under way when the sending ends.
  const Outcome outcome = folder_.run(
      "coproc { exec griffin pubkeys -o out; }; pid=$COPROC_PID\n"
      "for i in {1..100}; do cat keys; done >&${COPROC[1]}; kill -KILL $pid; wait $pid");
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  EXPECT_EQ(folder_.read("out"), "old\n");
}

TEST_F(Output, IsUntouchedAfterCtrlC) {
  // A command in the background would ignore the signal.
  const Outcome outcome = folder_.run(
      "coproc { exec env --default-signal=INT griffin pubkeys -o out; }; pid=$COPROC_PID\n"
      "for i in {1..100}; do cat keys; done >&${COPROC[1]}; kill -INT $pid; wait $pid");
  EXPECT_EQ(outcome.status, 128 + SIGINT);
  expect_nothing_changed();
}

TEST_F(Output, ATerminalShowsProgressAndThenErasesIt) {
  // The results fill the pipe, so the first batch is written only after the wait.
  folder_.write("many", join(std::vector(20, join(keys_)), ""));
  const Outcome outcome = folder_.run(
      "script -qec 'griffin pubkeys many | (read -r _; sleep 0.3; cat >/dev/null)' /dev/null");
  EXPECT_THAT(outcome.out,
              testing::MatchesRegex(
                  "\r.#+. 100%  2.0k rows, [0-9.]+k? rows/s, 0:00 left\x1b.K\r\r\x1b.K\r"));
}

TEST_F(Output, IsNeverAnInput) {
  const std::string refusal = "this file is also an input";
  EXPECT_THAT(folder_.run("griffin pubkeys keys -o ./keys"), stops_with(refusal));
  EXPECT_THAT(folder_.run("griffin pubkeys -o keys <keys"), stops_with(refusal));
  EXPECT_THAT(folder_.run("griffin pubkeys keys >>keys"), stops_with(refusal));
  EXPECT_THAT(folder_.run("griffin pubkeys out keys -o keys"), stops_with(refusal));
  expect_nothing_changed();
  EXPECT_THAT(folder_.run("ln -s keys link; griffin pubkeys keys -o link"), stops_with(refusal));
  folder_.write("scalar", kOne);
  EXPECT_THAT(folder_.run("griffin multiply --scalar-file scalar -o scalar"), stops_with(refusal));
}

TEST_F(Output, NeverReplacesAFileThatFedThePipe) {
  const std::string other = random_keys(1, /*seed=*/7)[0];
  for (const std::string& command : std::vector<std::string>{
           "cat keys | griffin pubkeys", "griffin pubkeys <(sort keys)",
           "sed -n 50p keys | tr a-f A-F | griffin pubkeys --format xonly",
           "(echo " + other + "; cat keys) | griffin pubkeys",
           "(echo " + other + "; tail -n 3 keys) | griffin pubkeys",
           "griffin pubkeys <<<\"$(cat keys)\"", "cp keys ../copy; griffin pubkeys ../copy",
           "echo " + public_key(kOne) + " | griffin multiply --scalar-file <(tail -n 1 keys)"}) {
    EXPECT_THAT(folder_.run(command + " -o keys"), stops_with("keys: this file holds the input"))
        << command;
    expect_nothing_changed();
  }
}

TEST_F(Output, NeverReplacesItsInputInAnotherForm) {
  const std::string key = keys_[0];
  const std::vector<std::pair<std::string, std::string>> cases{
      {"id,key\n1," + key, "cut -d, -f2 file | griffin pubkeys"},
      {"\"al\"," + key + "\n", "cat file | griffin pubkeys --keep-column 1"},
      {"7\n153\n", "cat file | griffin pubkeys --input-format dec"},
      {utf16(key, false), "cat file | griffin pubkeys"},
      {bytes(key),
       "cat file | griffin pubkeys --input-format bin --output-format bin --format xonly"},
      {bytes(key), "od -An -tx1 -w32 file | tr -d ' ' | griffin pubkeys"},
      {results_, "cat file | griffin tweak --scalar-file <(echo " + key + ")"},
      {folder_.run("gzip <keys").out, "zcat file | griffin pubkeys --output-format bin"},
      {folder_.run("base64 keys").out, "base64 -d file | griffin pubkeys"}};
  for (const auto& [contents, command] : cases) {
    folder_.write("file", contents);
    EXPECT_THAT(folder_.run(command + " -o file"), stops_with("file: this file ")) << command;
    EXPECT_EQ(folder_.read("file"), contents) << command;
  }
}

TEST_F(Output, APipeReplacesEarlierResults) {
  for (const std::string options :
       {"", "--format xonly", "--output-format bin", "--format uncompressed --keep-column 1",
        "--format xonly --keep-column 1", "--format xonly --output-format bin"}) {
    const std::string command = "cat -n keys | griffin pubkeys --column 2 " + options;
    EXPECT_THAT(
        folder_.run(command + " -o out && " + command + " -o out && " + command + " | cmp - out"),
        prints(""))
        << options;
    folder_.write("out", results_);
  }
  // A chain of tweaks keeps its last step in a copy.
  EXPECT_THAT(folder_.run("cp out last; griffin tweak last --scalar-file - -o out", kZero),
              prints(""));
}

TEST_F(Output, IsUntouchedIfNoRowIsValid) {
  EXPECT_THAT(
      folder_.run("griffin pubkeys --on-invalid mark -o out", join({kZero, "153"})),
      stops_with("no row is valid: 2 invalid rows of 2; the first is standard input, line 1"));
  expect_nothing_changed();
}

TEST_F(Output, FollowsALinkInsteadOfReplacingIt) {
  EXPECT_THAT(folder_.run("mkdir a; ln -s ../new a/link; griffin pubkeys keys -o a/link; "
                          "readlink a/link"),
              prints("../new\n"));
  EXPECT_EQ(folder_.read("new"), results_);
}

TEST_F(Output, AFifoIsWrittenInPlace) {
  EXPECT_THAT(
      folder_.run("mkfifo fifo; cat fifo & griffin pubkeys keys -o fifo; wait; test -p fifo"),
      prints(results_));
}

TEST_F(Output, AnOpenFileIsWrittenInPlace) {
  EXPECT_THAT(folder_.run("griffin pubkeys keys -o /dev/fd/3 3>>out"), prints(""));
  EXPECT_EQ(folder_.read("out"), "old\n" + results_);
}

TEST_F(Output, ThatCannotBeWrittenIsNamed) {
  EXPECT_THAT(folder_.run("griffin pubkeys keys -o absent/out"),
              stops_with("absent/out: cannot create a file in its folder: No such file"));
  EXPECT_THAT(folder_.run("griffin pubkeys keys -o ."), stops_with("Is a directory"));
  expect_nothing_changed();
}

TEST_F(Output, AClosedPipeEndsTheRunQuietly) {
  EXPECT_EQ(folder_.run("griffin pubkeys | head -n 1", join(std::vector(20'000, kOne))),
            (Outcome{128 + SIGPIPE, public_keys({kOne}), ""}));
}

}  // namespace
}  // namespace griffin::test
