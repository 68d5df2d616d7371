/// Who has which block of the KV cache. It sees no tensor.
///
/// A full block gets a name: its tokens, and the name of the block before it. So the names form a
/// trie of prefixes, which are compared whole and not by a hash. A block that nobody holds keeps
/// its name until it is needed for something else, the least recently used first.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "griffin/models.h"

namespace griffin::models {

inline constexpr std::int64_t kLargestBlockSize = 16;

/// The blocks of one sequence.
struct BlockChain {
  std::vector<std::int32_t> blocks;
  std::int64_t named = 0;    ///< How many of them the trie knows.
  std::uint64_t prefix = 0;  ///< Those, as a node of the trie. Zero is its root.
};

class BlockPool {
 public:
  explicit BlockPool(std::int64_t block_size) : block_size_(block_size) {}

  [[nodiscard]] std::int64_t block_size() const { return block_size_; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(blocks_); }
  [[nodiscard]] std::int64_t available() const { return std::ssize(idle_); }

  void grow(std::int64_t blocks);

  /// Gives an empty chain the named blocks that `tokens` start with.
  void share_prefix(BlockChain& chain, std::span<const Token> tokens);

  /// Adds that many blocks, which must be available.
  void extend(BlockChain& chain, std::int64_t count);

  /// Names the chain's blocks that `tokens` fill. Others may share them from then on, even in the
  /// step that computes them, since each layer writes all its keys before it reads any.
  void name(BlockChain& chain, std::span<const Token> tokens);

  void release(BlockChain& chain);

  /// The blocks named so far will be computed.
  void confirm_names() { unconfirmed_.clear(); }

  /// Those named since will not. Every chain must then be released.
  void revoke_names();

 private:
  struct Name {
    std::uint64_t prefix;
    std::array<Token, kLargestBlockSize> tokens{};

    auto operator<=>(const Name&) const = default;
  };

  struct Node {
    std::uint64_t id;  ///< Never used again, so what followed an evicted block stays out of reach.
    std::int32_t block;
  };

  struct Block {
    int holders = 0;
    std::optional<std::map<Name, Node>::iterator> node{};
    std::list<std::int32_t>::iterator place{};  ///< Among the idle, while it has no holder.
  };

  /// Of the chain's first block that is not named.
  [[nodiscard]] Name next_name(const BlockChain& chain, std::span<const Token> tokens) const;
  void hold(BlockChain& chain, std::int32_t index);
  void forget(std::int32_t index);

  std::int64_t block_size_;
  std::vector<Block> blocks_;
  std::list<std::int32_t> idle_;  ///< The first is the next to be used.
  std::map<Name, Node> trie_;
  std::uint64_t last_node_ = 0;
  std::vector<std::int32_t> unconfirmed_;
};

}  // namespace griffin::models
