/// The text of the tuning file. Failures throw a BadFile.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/tuning/record.h"

namespace griffin::tuning {

/// Its message goes on from the file's name. It never quotes the file, which may hold anything.
class BadFile : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Not JSON, or Griffin's but broken. Another program's JSON, or a later Griffin's, is not damaged.
class DamagedFile : public BadFile {
 public:
  using BadFile::BadFile;
};

struct Parsed {
  std::vector<Record> records;
  std::string fault;  ///< Set if some entry had to be left out.
};

/// Empty text has no records.
Parsed parse(std::string_view text);

/// `text` with the entry added, in place of any for the same device and case. All else stays.
std::string with_entry(std::string_view text, const Entry& entry);

}  // namespace griffin::tuning
