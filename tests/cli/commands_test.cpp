// Help, usage errors, `devices`, and how `bench` reports.
#include "bench/ec/measure.h"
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

const bench::Record kRecord{
    .benchmark = "sums",
    .detail = "4 \"rows\"",
    .settings = "window 8",
    .size = 4,
    .window = 8,
    .unit = "Mrows/s",
    .measured = {.seconds = {0.0025, 0.003, 0.0003, 5, 3},
                 .kernels = {{"sum", 2, 0.002, {6, 1, 1}, {32, 2, 1}, 40, 1024, 0.5}},
                 .power = bench::Power{400, 50, 1980, true, 1.25}},
    .rate = 1500,
    .peers = {{"slow", 0.5, true}},
    .ceilings = {{"memory", 2000}},
    .bytes = 64,
    .stages = {{"upload", 0.001}},
    .verified = "every row"};

/// A timer that gives these times, one after another.
bench::Timer scripted(std::vector<double> seconds) {
  return [seconds = std::move(seconds), next = std::size_t{0}]() mutable {
    return seconds.at(next++);
  };
}

TEST(Program, HasAVersion) {
  EXPECT_THAT(Folder().run("griffin --version").out,
              MatchesRegex("griffin [0-9]+(\\.[0-9]+){2}\n"));
}

TEST(Program, HelpWarnsOfVariableTime) {
  for (const std::string command : {"pubkeys", "multiply", "tweak"}) {
    const Outcome outcome = Folder().run("griffin " + command + " --help");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, testing::ContainsRegex("constant time.*--variable-time.*recover"));
  }
}

TEST(Program, WrongUsageNamesTheOptionAndEndsWithStatus2) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "name a command"},
      {"pubkey", "pubkey"},
      {"devices b", "not expected: b"},
      {"pubkeys --format short", "--format"},
      {"pubkeys --verify some", "--verify"},
      {"pubkeys --window 3", "--window"},
      {"pubkeys --window 27", "--window"},
      {"pubkeys --variable-time --constant-time", "excludes"},
      {"pubkeys --max-memory lots", "--max-memory"},
      {"pubkeys --max-memory 0", "--max-memory"},
      {"pubkeys --max-memory=-1GB", "--max-memory"},
      {"multiply --scalar-file 2 --point " + kOne, "excludes"},
      {"multiply --point zz", "--point: give 66, 130 or 64 hex digits\n"},
      {"multiply --point 02", "--point: the point has 2 digits, but must have 66"},
      {"multiply --scalar-file -", "cannot hold both"},
      {"pubkeys -o ''", "name is empty"},
      {"pubkeys --device foo", "--device: 'foo' is not auto, cpu, cuda, cuda:N or cuda:all"},
      {"pubkeys --device cpu,", "'' is not auto"},
      {"tune --device cuda:x", "'cuda:x' is not auto"},
      {"bench --device gpu", "'gpu' is not auto, cpu"},
      {"pubkeys --column 0", "--column"},
      {"pubkeys --input-format octal", "--input-format"},
      {"pubkeys --input-format bin --column 2", "no columns"},
      {"pubkeys --output-format bin --keep-column 1", "excludes"},
      {"tweak --point-format xonly", "needs --input-format bin"},
      {"tweak --point-column 1 --point " + kOne, "excludes"},
      {"bench nothing", "nothing"},
      {"bench silu --all", "excludes"}};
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
  EXPECT_THAT(folder.run(griffin + "pubkeys --device cpu,cuda:1", kOne),
              stops_with("cuda:1 is not available: "));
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
  const auto is = [](bench::Kind kind) { return testing::Field(&bench::Benchmark::kind, kind); };
  const std::string last = bench::all_benchmarks().back().name;
  EXPECT_THAT(bench::select_benchmarks({last}, false),
              testing::ElementsAre(testing::Field(&bench::Benchmark::name, last)));
  EXPECT_THAT(bench::select_benchmarks({}, false), testing::Each(is(bench::Kind::standard)));
  EXPECT_THAT(bench::select_benchmarks({}, true),
              AllOf(Contains(is(bench::Kind::sweep)), Not(Contains(is(bench::Kind::check)))));
}

TEST(Bench, RunsAreSummarised) {
  const bench::Times times = bench::summarize({9, 1, 4, 2});
  EXPECT_EQ(times.median, 3);
  EXPECT_EQ(times.mean, 4);
  EXPECT_NEAR(times.deviation, 3.559026, 1e-6);
}

TEST(Bench, ASteadyCaseRunsThreeTimesAtLeast) {
  const bench::Times times = bench::sample_until_steady({scripted({96, 100, 104})}, 1).front();
  EXPECT_THAT(times, testing::FieldsAre(100, 100, 4, 3, 1));
  EXPECT_FALSE(times.noisy());
}

TEST(Bench, ContendersTakeTurnsAtGoingFirst) {
  std::string order;
  const auto named = [&](char name) { return [&order, name](StreamView) { order += name; }; };
  bench::time_in_turns(Device::cpu(), {named('a'), named('b')},
                       {.rounds = 3, .calls_per_round = 2});
  EXPECT_EQ(order, "abaabbbbaaaabb");  // The first two warm up.
}

TEST(Bench, ANoisyCaseRunsAgainWithItsPeer) {
  const std::vector<bench::Times> times = bench::sample_until_steady(
      {scripted({94, 100, 106, 50, 50, 50}), scripted({1, 1, 1, 2, 2, 2})}, 3);
  EXPECT_THAT(times[0], testing::FieldsAre(50, 50, 0, 3, 2));
  EXPECT_EQ(times[1].median, 2);
}

TEST(Bench, ACaseThatStaysNoisyIsFlaggedAtItsSteadiest) {
  const bench::Times times =
      bench::sample_until_steady({scripted({1, 2, 3, 9, 10, 11, 4, 5, 6})}, 3).front();
  EXPECT_THAT(times, testing::FieldsAre(10, 10, 1, 3, 3));
  EXPECT_TRUE(times.noisy());
}

TEST_F(CudaProgram, BenchSeesTheKernelsOfACall) {
  bench::Workload workload({.rows = bench::kMega}, kGpu);
  const ec::KeyTable table(kGpu, bench::kMega, {.window = 12});
  const bench::Record record = bench::time_with_table("public_keys", workload, &table);
  ASSERT_FALSE(record.measured.kernels.empty());
  const bench::Kernel& longest = record.measured.kernels.front();
  EXPECT_THAT(longest.name, HasSubstr("fixed base"));
  EXPECT_GT(longest.seconds, 0);
  EXPECT_THAT(longest.registers, testing::AllOf(testing::Gt(32), testing::Lt(256)));
  EXPECT_THAT(longest.occupancy, testing::AllOf(testing::Gt(0), testing::Le(1)));
  EXPECT_EQ(longest.block[0] % 32, 0);
}

TEST(Bench, TheTableGivesRatios) {
  EXPECT_THAT(bench::to_table(kRecord),
              MatchesRegex("sums: 4 \"rows\", window 8\n"
                           " +ours +Griffin +1500 Mrows/s +2.50 ms a call ±10.0%, noisy\n"
                           " +peer +slow +0.5000 Mrows/s +ours is 3000x this\n"
                           " +ceiling +memory +2000 Mrows/s +ours is 75% of this\n"
                           " +stages +upload 1.0 ms\n"
                           " +power +3.00 Mrows/s a watt: 400 W, 50 °C, 1980 MHz, throttled\n"
                           " +checked +every row\n"));
}

TEST(Bench, TheJsonFormatIsKept) {
  std::string json =
      bench::to_json({{Device::cuda(1), "Card", 132, 1024, 90}, "580.1", "13.0"}, {kRecord});
  std::erase_if(json, [](char c) { return c == ' ' || c == '\n'; });
  EXPECT_EQ(
      json,
      R"({"version":1,"device":{"id":"cuda:1","name":"Card","processors":132,"memory":1024,)"
      R"("compute_capability":90,"driver":"580.1","toolkit":"13.0"},)"
      R"("records":[{"benchmark":"sums","detail":"4\"rows\"","settings":"window8","size":4,)"
      R"("window":8,"unit":"Mrows/s","rate":1500.0,"seconds":0.0025,"mean_seconds":0.003,)"
      R"("deviation_seconds":0.0003,"runs":5,"attempts":3,"noisy":true,)"
      R"("peers":[{"name":"slow","rate":0.5,"ratio":3000.0,"took_turns":true}],)"
      R"("ceilings":[{"name":"memory","rate":2000.0,"ratio":0.75,"took_turns":false}],)"
      R"("operations":null,"bytes":64.0,"stages":{"upload":0.001},)"
      R"("kernels":[{"name":"sum","launches":2,"seconds":0.002,"grid":[6,1,1],"block":[32,2,1],)"
      R"("registers":40,"shared_bytes":1024,"occupancy":0.5}],)"
      R"("power":{"watts":400.0,"celsius":50.0,"megahertz":1980.0,"throttled":true,)"
      R"("rate_per_watt":3.0},"verified":"everyrow"}]})");
}

}  // namespace
}  // namespace griffin::test
