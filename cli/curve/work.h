/// What differs between the commands that stream files: reading rows, computing and spelling them.
#pragma once

#include <memory>
#include <optional>

#include "cli/curve/formatter.h"
#include "cli/jobs/table_batch.h"
#include "cli/read/reader.h"

namespace griffin::cli {

struct Item {
  TableBatch batch;
  SecretBuffer results;
  std::int64_t result_bytes = 0;  ///< If they are text already.
  std::optional<double> share_read;
};

/// Each member is called by one thread, while the others work on other items.
class Work {
 public:
  virtual ~Work() = default;

  virtual std::unique_ptr<Reader> open(Input& input) = 0;

  /// For a batch that has rows. One that gets no result is marked or refused.
  virtual void calculate(Item& item) = 0;

  virtual Formatted format(const Item& item) = 0;
};

}  // namespace griffin::cli
