#include "models/engine/block_pool.h"

#include <algorithm>

namespace griffin::models {

void BlockPool::grow(std::int64_t blocks) {
  const auto first_old = idle_.begin();
  for (auto index = static_cast<std::int32_t>(size()); index < blocks; ++index) {
    blocks_.push_back({.place = idle_.insert(first_old, index)});
  }
}

void BlockPool::share_prefix(BlockChain& chain, std::span<const Token> tokens) {
  for (; chain.named < std::ssize(tokens) / block_size_; ++chain.named) {
    const auto found = trie_.find(next_name(chain, tokens));
    if (found == trie_.end()) return;
    hold(chain, found->second.block);
    chain.prefix = found->second.id;
  }
}

void BlockPool::extend(BlockChain& chain, std::int64_t count) {
  for (; count > 0; --count) {
    forget(idle_.front());
    hold(chain, idle_.front());
  }
}

void BlockPool::name(BlockChain& chain, std::span<const Token> tokens) {
  for (; chain.named < std::ssize(tokens) / block_size_; ++chain.named) {
    const std::int32_t index = chain.blocks[chain.named];
    // If another block has the name already, this one goes without.
    const auto [node, is_new] =
        trie_.try_emplace(next_name(chain, tokens), Node{++last_node_, index});
    chain.prefix = node->second.id;
    if (!is_new) continue;
    blocks_[index].node = node;
    unconfirmed_.push_back(index);
  }
}

void BlockPool::release(BlockChain& chain) {
  // From the end, so that a prefix outlasts what follows it.
  for (; !chain.blocks.empty(); chain.blocks.pop_back()) {
    const std::int32_t index = chain.blocks.back();
    Block& block = blocks_[index];
    if (--block.holders == 0)
      block.place = idle_.insert(block.node ? idle_.end() : idle_.begin(), index);
  }
  chain = {};
}

void BlockPool::revoke_names() {
  for (const std::int32_t index : unconfirmed_) forget(index);
  unconfirmed_.clear();
}

BlockPool::Name BlockPool::next_name(const BlockChain& chain, std::span<const Token> tokens) const {
  Name name{chain.prefix};
  std::ranges::copy(tokens.subspan(chain.named * block_size_, block_size_), name.tokens.begin());
  return name;
}

void BlockPool::hold(BlockChain& chain, std::int32_t index) {
  chain.blocks.push_back(index);
  if (blocks_[index].holders++ == 0) idle_.erase(blocks_[index].place);
}

void BlockPool::forget(std::int32_t index) {
  auto& node = blocks_[index].node;
  if (node) trie_.erase(*node);
  node.reset();
}

}  // namespace griffin::models
