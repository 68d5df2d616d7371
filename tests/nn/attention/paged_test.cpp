#include <random>

#include "griffin/error.h"
#include "nn/attention/paged_call.h"
#include "nn/backends.h"

namespace griffin::test {
namespace {

class PagedAttention : public BackendTest {
 protected:
  void SetUp() override { set_up_without_products(); }

  static void check(const PagedCase& test) {
    for (const DType dtype : kFloatTypes) {
      const PagedCall call(test, dtype, device());
      call.run();
      EXPECT_EQ(call.mismatches(), "") << test.name << " in " << to_string(dtype);
    }
  }
};

// A sequence is {queries, keys}.

std::vector<SequenceSize> mixed() { return {{1, 70}, {37, 37}, {0, 20}, {3, 17}, {20, 131}}; }

TEST_P(PagedAttention, Decoding) {
  const std::vector<SequenceSize> ragged{{1, 1}, {1, 16}, {1, 17}, {1, 300}, {0, 5}, {1, 64}};
  check({"with no bound", ragged});
  check({.name = "bounded", .sequences = ragged, .options = {.causal = true, .max_queries = 1}});
  check({"groups of seven", {{2, 515}, {1, 33}}, 7, 1, 128});
  check({"a large group", {{1, 90}, {1, 40}}, 24, 1});
  check({"one long sequence", {{1, 2100}}, 4, 1});
  check({"many sequences", std::vector<SequenceSize>(150, {1, 9}), 2, 2});
}

TEST_P(PagedAttention, FinalIndices) {
  const nn::RaggedAttentionOptions options{.causal = true, .indices_are_final = true};
  check({.name = "final", .sequences = {{1, 17}, {0, 5}, {1, 0}, {20, 70}}, .options = options});
  check({.name = "split", .sequences = {{1, 1500}}, .head_dim = 96, .options = options});
}

TEST_P(PagedAttention, PrefillAndDecodingInOneCall) {
  check({"mixed", mixed()});
  check({"several tiles", {{1, 5}, {200, 270}, {130, 130}}, 2, 1});
  check({"wide heads", {{140, 150}, {1, 200}}, 1, 1, 128});
  check({"more queries than keys", {{5, 2}, {40, 0}, {1, 0}, {30, 9}}});
  check({"no queries", {{0, 4}, {0, 0}}});
  check({"no sequences", {}});
}

TEST_P(PagedAttention, Options) {
  for (const nn::RaggedAttentionOptions& options :
       std::vector<nn::RaggedAttentionOptions>{{},
                                               {.causal = true, .window = 19},
                                               {.window = 5},
                                               {.causal = true, .scale = 0.3F, .softcap = 2},
                                               {.causal = true, .max_queries = 37}}) {
    check({.name = "options", .sequences = mixed(), .heads = 2, .kv_heads = 1, .options = options});
  }
}

TEST_P(PagedAttention, BlockAndHeadSizes) {
  for (const std::int64_t size : {1, 5, 32, 256}) {
    SCOPED_TRACE(size);
    check({.name = "blocks", .sequences = mixed(), .heads = 2, .kv_heads = 1, .block_size = size});
  }
  for (const std::int64_t size : {3, 32, 96, 256}) {
    SCOPED_TRACE(size);
    check({"heads", {{1, 70}, {19, 40}}, 2, 1, size});
  }
  check({"narrower values", {{1, 70}, {19, 40}}, 2, 1, 192, 128});
}

TEST_P(PagedAttention, Layouts) {
  for (const Order order : {Order::dense, Order::cache_slice, Order::reversed, Order::misaligned,
                            Order::every_other_column, Order::transposed}) {
    SCOPED_TRACE(static_cast<int>(order));
    check({.name = "layout",
           .sequences = {{1, 40}, {19, 21}},
           .order = order,
           .index_dtype = DType::int64});
  }
}

TEST_P(PagedAttention, EncodersNeedNoTable) {
  const std::vector<SequenceSize> sentences{{7}, {1}, {0}, {140}, {16}, {33}};
  check({"head size 32", sentences, 3, 3, 32, 32, 0, {}});
  check({"head size 64", sentences, 2, 2, 64, 64, 0, {.max_queries = 140}});
  check({"causal and grouped", sentences, 2, 1, 64, 64, 0});
}

TEST_P(PagedAttention, TheStatedWorkspaceServes) {
  const PagedCall call({"mixed", {{1, 2100}, {20, 30}}, 4, 1}, DType::bfloat16, device());
  Buffer workspace(
      nn::ragged_attention_workspace_size(call.tokens, 4, 64, DType::bfloat16, device()), device());
  call.run(workspace);
  EXPECT_EQ(call.mismatches(), "");
}

TEST_P(PagedAttention, WildIndicesStayInsideTheTensors) {
  std::mt19937 random(1);
  const std::array<std::int64_t, 8> wild{-(1LL << 40),    -1,       0, 3, 30, 64,
                                         (1LL << 32) + 1, INT64_MAX};
  for (int round = 0; round < 12; ++round) {
    PagedCall call({.name = "wild",
                    .sequences = {{1, 1}, {30, 30}, {9, 9}},
                    .block_size = round % 3 == 0 ? 0 : 16,
                    .index_dtype = DType::int64},
                   DType::bfloat16, device());
    // With every element finite, a NaN can only come from the guards around them.
    for (PlacedHeads* tensor : {&call.q, &call.k, &call.v, &call.out}) {
      const TensorView& view = tensor->view();
      tensor->write(reference::random_matrix(view.dtype, view.numel() / 64, 64, 1, round));
    }
    for (IndexTensor* indices : {&call.query_starts, &call.key_lengths, &call.block_table}) {
      std::vector<std::int64_t> values(indices->view().numel());
      for (std::int64_t& value : values) value = wild[random() % wild.size()];
      indices->write(values);
    }
    call.run();
    const reference::HostMatrix result = call.out.read();
    for (std::int64_t row = 0; row < result.rows; ++row) {
      for (const double value : result.row(row)) ASSERT_TRUE(std::isfinite(value)) << round;
    }
  }
}

GRIFFIN_ON_EVERY_BACKEND(PagedAttention);

TEST(PagedAttentionArguments, NameWhatIsWrong) {
  struct Shapes {
    Dims q{5, 4, 8};
    Dims k{3, 16, 2, 8};
    Dims v{3, 16, 2, 8};
    Dims starts{3};
    Dims lengths{2};
    Dims table{2, 1};
    Dims out{5, 4, 8};
    std::int64_t max_queries = 5;
  };
  std::vector<float> zeros(1024);
  std::vector<float> result(1024);
  const auto floats = [&](const Dims& dims) {
    return TensorView(zeros.data(), DType::float32, dims);
  };
  const auto ints = [&](const Dims& dims) { return TensorView(zeros.data(), DType::int32, dims); };
  for (const auto& [shapes, message] : std::vector<std::pair<Shapes, std::string>>{
           {{.q = {1, 5, 4, 8}}, "q has shape [1, 5, 4, 8], but must be [tokens, heads, head_dim]"},
           {{.k = {48, 2, 8}}, "k_cache has shape [48, 2, 8], but must be [blocks, block_size, "},
           {{.k = {2, 16, 3, 8}}, "k_cache has 3 heads, which does not divide q's 4"},
           {{.v = {3, 8, 2, 8}}, "v_cache has shape [3, 8, 2, 8]"},
           {{.starts = {0}}, "query_starts has shape [0], but must be [sequences + 1]"},
           {{.lengths = {3}}, "key_lengths has shape [3]"},
           {{.table = {2}}, "block_table has shape [2], but must be [2, max_blocks]"},
           {{.out = {4, 4, 8}}, "out has shape [4, 4, 8]"},
           {{.max_queries = 0}, "max_queries is 0, but must be at least 1"}}) {
    try {
      nn::paged_attention(floats(shapes.q), floats(shapes.k), floats(shapes.v), ints(shapes.starts),
                          ints(shapes.lengths), ints(shapes.table),
                          {result.data(), DType::float32, shapes.out},
                          {.max_queries = shapes.max_queries});
      ADD_FAILURE() << "accepted, where it should say: " << message;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with("paged_attention: " + message))
          << error.what();
    }
  }
}

}  // namespace
}  // namespace griffin::test
