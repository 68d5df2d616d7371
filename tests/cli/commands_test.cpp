// Help, usage errors, `devices`, and how `bench` reports.
#include "bench/json.h"
#include "bench/registry.h"
#include "bench/table.h"
#include "oracle.h"
#include "program.h"
#include "support/devices.h"

namespace griffin::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

const bench::Record kRecord{.benchmark = "sums",
                            .detail = "4 \"rows\"",
                            .unit = "Mrows/s",
                            .seconds = 0.0025,
                            .rate = 1500,
                            .peers = {{"slow", 0.5}},
                            .ceilings = {{"memory", 2000}},
                            .verified = "every row"};

TEST(Program, HasAVersion) {
  EXPECT_THAT(Folder().run("griffin --version").out,
              MatchesRegex("griffin [0-9]+(\\.[0-9]+){2}\n"));
}

TEST(Program, HelpWarnsOfVariableTime) {
  for (const std::string command : {"pubkeys", "multiply", "tweak"}) {
    const Outcome outcome = Folder().run("griffin " + command + " --help");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, testing::ContainsRegex("variable-time.*recover.*--constant-time"));
  }
}

TEST(Program, WrongUsageNamesTheOptionAndEndsWithStatus2) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "name a command"},
      {"pubkey", "pubkey"},
      {"pubkeys a b", "not expected: b"},
      {"pubkeys --format short", "--format"},
      {"pubkeys --verify some", "--verify"},
      {"pubkeys --window 3", "--window"},
      {"pubkeys --window 27", "--window"},
      {"pubkeys --window 8 --constant-time", "excludes"},
      {"pubkeys --max-memory lots", "--max-memory"},
      {"pubkeys --max-memory 0", "--max-memory"},
      {"pubkeys --max-memory=-1GB", "--max-memory"},
      {"multiply --point 1 --scalar-file 2", "excludes"},
      {"bench nothing", "nothing"}};
  for (const auto& [arguments, message] : cases) {
    EXPECT_THAT(Folder().run("griffin " + arguments), stops_with(message, "", 2)) << arguments;
  }
}

TEST(Program, WithNoGpuSaysWhyAndUsesTheCpu) {
  const Folder folder;
  const std::string griffin = "CUDA_VISIBLE_DEVICES= griffin ";
  EXPECT_THAT(folder.run(griffin + "devices").out, MatchesRegex("cpu .* threads.*\nNo GPU: .+\n"));
  EXPECT_THAT(folder.run(griffin + "pubkeys", kOne), prints(public_keys({kOne})));
  EXPECT_THAT(folder.run(griffin + "pubkeys --device cuda", kOne),
              stops_with("cuda:0 is not available: "));
  EXPECT_THAT(folder.run(griffin + "bench --device gpu"), stops_with("'gpu' is not auto, cpu"));
}

using CudaProgram = CudaTest;

TEST_F(CudaProgram, ListsTheGpu) {
  EXPECT_THAT(Folder().run("griffin devices").out, HasSubstr("cuda:0  " + device_info(kGpu).name));
}

TEST(Bench, HelpListsEveryBenchmark) {
  const std::string help = Folder().run("griffin bench --help").out;
  ASSERT_FALSE(bench::all_benchmarks().empty());
  for (const bench::Benchmark& benchmark : bench::all_benchmarks()) {
    EXPECT_THAT(help, HasSubstr("\n  " + benchmark.name + " "));
  }
}

TEST(Bench, RunsWhatIsNamedOrElseTheDefaults) {
  const std::string last = bench::all_benchmarks().back().name;
  EXPECT_THAT(bench::select_benchmarks({last}),
              testing::ElementsAre(testing::Field(&bench::Benchmark::name, last)));
  EXPECT_THAT(bench::select_benchmarks({}),
              testing::Each(testing::Field(&bench::Benchmark::by_default, true)));
}

TEST(Bench, TheTableGivesRatios) {
  EXPECT_THAT(bench::to_table(kRecord),
              MatchesRegex("sums: 4 \"rows\"\n"
                           " +ours +Griffin +1500 Mrows/s +2.50 ms a call\n"
                           " +peer +slow +0.5000 Mrows/s +ours is 3000x this\n"
                           " +ceiling +memory +2000 Mrows/s +ours is 75% of this\n"
                           " +checked +every row\n"));
}

TEST(Bench, TheJsonFormatIsKept) {
  std::string json = bench::to_json({Device::cuda(1), "Card", 132, 1024, 90}, {kRecord});
  std::erase_if(json, [](char c) { return c == ' ' || c == '\n'; });
  EXPECT_EQ(
      json,
      R"({"version":1,"device":{"id":"cuda:1","name":"Card","processors":132,"memory":1024},)"
      R"("records":[{"benchmark":"sums","detail":"4\"rows\"","unit":"Mrows/s",)"
      R"("seconds":0.0025,"rate":1500.0,"peers":[{"name":"slow","rate":0.5,"ratio":3000.0}],)"
      R"("ceilings":[{"name":"memory","rate":2000.0,"ratio":0.75}],"verified":"everyrow"}]})");
}

}  // namespace
}  // namespace griffin::test
