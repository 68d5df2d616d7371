/// What the search finds depends on the clock. These tests hold whatever it is.
#include "program.h"
#include "support/devices.h"

namespace griffin::test {
namespace {

using testing::AllOf;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kOwnCache = "unset GRIFFIN_TUNING; export XDG_CACHE_HOME=$PWD/cache; ";

class Tune : public DeviceTest {
 protected:
  /// $D is the device's option.
  [[nodiscard]] Outcome run(const std::string& command) const {
    return folder_.run(kOwnCache + ("D=--device=" + to_string(device())) + "; " + command);
  }

 private:
  Folder folder_;
};

TEST_P(Tune, SavesWhatShowThenReads) {
  const std::string size = " --size 8x264x72 --dtype float16";
  EXPECT_THAT(run("griffin tune $D --show swiglu_mlp" + size),
              FieldsAre(0, HasSubstr("`griffin tune` has not been run"), ""));
  EXPECT_THAT(run("griffin tune $D swiglu_mlp" + size),
              FieldsAre(0, AllOf(HasSubstr("[ 1/"), HasSubstr("cache/griffin/tuning.json")), ""));
  EXPECT_THAT(run("griffin tune $D public_keys --size 100"),
              FieldsAre(0, HasSubstr("cases became faster"), ""));
  EXPECT_THAT(run("griffin tune $D --show"),
              FieldsAre(0,
                        AllOf(HasSubstr("for gemm_swiglu, 8x264x72, float16, on 20"),
                              HasSubstr("for table, 100 rows, on 20"),
                              HasSubstr("nothing like this size has been tuned")),
                        ""));
  EXPECT_THAT(run("GRIFFIN_TUNING=off griffin tune $D --show"),
              FieldsAre(0, AllOf(HasSubstr("tuning is off"), Not(HasSubstr("8x264x72"))), ""));
}

TEST_P(Tune, KeysAreTheSameUnderAnyFile) {
  const Outcome expected = run("printf '%064x\\n' {1..100} >keys; griffin pubkeys keys");
  ASSERT_EQ(run("GRIFFIN_TUNING=good griffin tune $D public_keys --size 100").status, 0);
  const auto with_values = [&](const std::string& values) {
    return run(R"(tr -d '\n' <good | sed -E 's/"values": \{[^}]*\}/"values": {)" + values +
               "}/g' >edited; GRIFFIN_TUNING=edited griffin pubkeys --variable-time $D keys");
  };
  const auto warns = [&](const std::string& cause) {
    const auto one_line = testing::MatchesRegex("griffin: warning: [^\n]*\n");
    return FieldsAre(0, expected.out, AllOf(one_line, HasSubstr(cause)));
  };
  EXPECT_THAT(with_values(R"("batch_rows": 16, "threads": 4096, "block_threads": 128)"),
              prints(expected.out));
  EXPECT_THAT(with_values(R"("batch_rows": 0, "block_threads": 1024)"), warns("can't run"));
  EXPECT_THAT(with_values(R"("window": -1,)"), warns("not valid JSON"));
  EXPECT_THAT(run("GRIFFIN_TUNING=keys griffin pubkeys --variable-time $D keys"),
              warns("not valid JSON"));
  EXPECT_THAT(run("GRIFFIN_TUNING=/dev/zero griffin pubkeys --variable-time $D keys"),
              warns("not a regular file"));
}

GRIFFIN_ON_EVERY_DEVICE(Tune);

TEST(TuneUsage, NamesTheMistake) {
  const Folder folder;
  const auto tune = [&](const std::string& rest) { return folder.run("griffin tune " + rest); };
  EXPECT_THAT(tune("softmax"), stops_with("softmax", "", 2));
  EXPECT_THAT(tune("--size 4x4"), stops_with("'4x4' is not a size", "", 2));
  EXPECT_THAT(tune("--size 1.5"), stops_with("'1.5' is not a size", "", 2));
  EXPECT_THAT(tune("matmul --size 4M"), stops_with("matmul takes ROWSxDEPTHxCOLUMNS", "", 2));
  EXPECT_THAT(tune("matmul --size 1x1x1 --size 4M"), stops_with("4M suits none", "", 2));
  EXPECT_THAT(tune("--device cpu"), stops_with("GRIFFIN_TUNING is off"));
}

TEST(TuneFile, StartsAnewInTheCacheAndKeepsWhatItDidNotMeasure) {
  const Folder folder;
  const std::string file = "cache/griffin/tuning.json";
  // With one thread, nothing can be varied for so small a product.
  const std::string tune = "OMP_NUM_THREADS=1 griffin tune matmul --device cpu --size 1x8x8";
  EXPECT_THAT(folder.run(kOwnCache + ("mkdir -p cache/griffin; echo junk >" + file) + "; " + tune),
              FieldsAre(0, HasSubstr("(0 tried)"), HasSubstr("it is now tuning.json.damaged")));
  EXPECT_THAT(
      folder.run(kOwnCache + (R"(sed -i 's/"values": {/&"band_rows": 12/' )" + file) + "; " + tune),
      FieldsAre(0, HasSubstr("the earlier result stays"), ""));
  EXPECT_THAT(folder.read(file), HasSubstr(R"("band_rows": 12)"));
}

TEST(TuneUsage, FindsTheCacheFolder) {
  const std::string show = " griffin tune --device cpu --show multiply | sed -n 1p";
  const Folder folder;
  EXPECT_THAT(folder.run("GRIFFIN_TUNING= XDG_CACHE_HOME=relative HOME=/nowhere" + show),
              prints("Tuning file: /nowhere/.cache/griffin/tuning.json\n"));
  EXPECT_THAT(folder.run("GRIFFIN_TUNING= XDG_CACHE_HOME= HOME=" + show),
              prints("Tuning file: none\n"));
}

}  // namespace
}  // namespace griffin::test
