/// The reader in this process, for the tests and the fuzzer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/read/reader.h"

namespace griffin::test {

struct Reading {
  std::vector<std::string>
      rows;  ///< Each as "id|point|scalar" less what it lacks, or "id|invalid".
  std::vector<std::int64_t> lines;
  std::string notes;
  std::string error;

  friend bool operator==(const Reading&, const Reading&) = default;
};

/// With a `part_size`, the file is read in parts as MPI ranks would.
Reading read_file(std::string_view contents, const cli::ReadOptions& options = {},
                  const cli::Portion& portion = {}, std::int64_t part_size = 0);

/// A portion that puts a boundary every few bytes.
cli::Portion tiny_portion(std::int64_t bytes, std::size_t piece);

/// For text of up to three bytes a character.
std::string utf16(std::string_view utf8, bool is_big_endian);

std::string bytes(std::string_view hex);

}  // namespace griffin::test
