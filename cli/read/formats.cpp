#include "cli/read/formats.h"

#include <array>

#include "cli/read/values.h"
#include "core/secret.h"

namespace griffin::cli {

// UTF-16 has a zero byte after each character. A row of one byte over and over is a test's key.
bool looks_like_text(std::string_view sample) {
  constexpr int kLongRun = 64;
  constexpr int kByteOrderMark = 3;
  int seen = 0;
  int run = 0;
  int has_long_run = 0;
  int printable = 0;
  for (std::size_t start = 0; start < sample.size(); start += ec::kScalarSize) {
    const std::string_view row = sample.substr(start, ec::kScalarSize);
    int varies = 0;
    for (const char byte : row) varies |= int{byte != row[0]};
    for (const unsigned char byte : row) {
      const int is_padding = printable & int{byte == 0};
      printable = int{byte - 0x20U < 0x5f} | int{byte - 9U < 2} | int{byte == '\r'};
      run = (run + varies) & -(printable | is_padding | (1 - varies));
      seen += varies;
      has_long_run |= int{run >= kLongRun};
    }
  }
  const int is_all_text = int{seen >= ec::kScalarSize} & int{run >= seen - kByteOrderMark};
  return core::declassified(has_long_run | is_all_text) != 0;
}

std::optional<std::string_view> identify_format(std::string_view start, bool is_text) {
  constexpr std::size_t kFirstEntryName = 30;
  constexpr std::string_view kZip = "PK\3\4";
  for (const std::string_view entry : {"[Content_Types]", "_rels/", "docProps/", "xl/"}) {
    if (has_at(start, 0, kZip) && has_at(start, kFirstEntryName, entry))
      return "an xlsx workbook; save the keys as CSV";
  }
  for (const auto& [magic, format] : std::initializer_list<std::array<std::string_view, 2>>{
           {"\x1f\x8b\x08", "compressed with gzip; pipe it through zcat"},
           {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"},
           {"\xfd\x37zXZ", "compressed with xz; pipe it through xzcat"},
           {"BZh9", "compressed with bzip2; pipe it through bzcat"},
           {kZip, "a zip archive; pipe it in with unzip -p"},
           {"\xd0\xcf\x11\xe0", "an xls workbook; save the keys as CSV"},
           {"PAR1\x15", "a Parquet file; save the keys as CSV"},
           {"ARROW1", "an Arrow file; save the keys as CSV"},
           {"\x93NUMPY", "a NumPy file; write the keys as hex"},
           {"SQLite format", "an SQLite database; pipe in what sqlite3 selects from it"}}) {
    if (has_at(start, 0, magic)) return format;
  }
  const std::size_t first = has_at(start, 0, "\xef\xbb\xbf") ? 3 : 0;
  bool is_json = std::ssize(start) > ec::kScalarSize && has_at(start, first, "[") &&
                 is_secret_decimal(start.substr(first + 1, kShortestSecret));
  for (const std::string_view opening :
       {"{\"", "{ \"", "{\n", "{\r", "[\"", "[ \"", "[{", "[ {", "[[", "[\n", "[\r"})
    is_json = is_json || has_at(start, first, opening);
  if (is_text && is_json) return "JSON; pick the keys out with a filter such as jq -r '.[].key'";
  return std::nullopt;
}

}  // namespace griffin::cli
