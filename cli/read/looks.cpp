#include "cli/read/looks.h"

#include <numeric>
#include <vector>

#include "cli/read/values.h"

namespace griffin::cli {
namespace {

using Words = std::vector<std::string>;

constexpr bool starts_character(char c) { return (c & 0xc0) != 0x80; }  // In UTF-8.
constexpr bool is_base64_digit(char c) {
  return is_alphanumeric(c) || c == '+' || c == '/' || c == '-' || c == '_' || c == '=';
}

std::size_t count(std::string_view text, bool (*test)(char)) {
  return std::count_if(text.begin(), text.end(), test);
}

/// The runs of letters, in lower case.
Words words_of(std::string_view text) {
  Words words;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_letter(text[i]) && (i == 0 || !is_letter(text[i - 1]))) words.emplace_back();
    if (is_letter(text[i])) words.back() += to_lower(text[i]);
  }
  return words;
}

/// How many of the words are in a list that spaces separate.
std::size_t count_among(const Words& words, const std::string& list) {
  return std::ranges::count_if(words, [&](const std::string& word) {
    return (' ' + list + ' ').find(' ' + word + ' ') != std::string::npos;
  });
}

bool all_among(const Words& words, const std::string& list) {
  return !words.empty() && count_among(words, list) == words.size();
}

Words words_of_name(std::string_view cell) { return is_name(cell) ? words_of(cell) : Words(); }

/// Hex digits are none, nor is what parts or masks them, as in "5fec eb66" or "5fecXXXX57e9".
bool has_a_word(std::string_view cell) {
  const bool is_masked = cell.find("xx") != cell.npos || cell.find("XX") != cell.npos;
  return cell.starts_with('_') || std::ranges::any_of(cell, [&](char c) {
           // In UTF-8, C2 and E2 start signs such as dots and dashes.
           if (!is_ascii(c)) return starts_character(c) && c != '\xc2' && c != '\xe2';
           return is_letter(c) && !is_hex_digit(c) && !(is_masked && to_lower(c) == 'x');
         });
}

/// In base58 or base64, capitals and digits turn up far more often than they do in CamelCase.
bool holds_random_token(std::string_view text) {
  constexpr std::size_t kShortest = 20;
  // As in PrivKeySecp256k1Hex.
  if (text.find("Key") != text.npos && text.size() < 2 * kShortest) return false;
  std::size_t size = 0;
  std::size_t turns = 0;
  char before = ' ';
  for (const char c : text) {
    if (!is_base64_digit(c)) {
      size = turns = 0;
    } else if (++size > 1 && is_alphanumeric(c) && is_alphanumeric(before) &&
               (is_letter(c) != is_letter(before) || (is_capital(c) && !is_capital(before)))) {
      ++turns;
    }
    if (size >= kShortest && 10 * turns >= 3 * size) return true;
    before = c;
  }
  return false;
}

bool is_base58_key(std::string_view cell) {
  cell.remove_prefix(cell.rfind(':') + 1);  // Electrum writes p2wpkh:WIF.
  return ((cell.size() == 51 && cell.find_first_of("59") == 0) ||
          (cell.size() == 52 && cell.find_first_of("KLc") == 0) ||
          (cell.size() == 111 && cell.substr(1).starts_with("prv"))) &&
         std::ranges::all_of(cell, is_alphanumeric);
}

/// Hex with a stray character or two, and of about this length.
bool is_nearly_hex(std::string_view cell, std::size_t size) {
  constexpr std::size_t kSlack = 8;
  const std::string_view digits = digits_of(cell);
  return digits.size() + kSlack >= size && digits.size() <= size + kSlack &&
         count(digits, is_hex_digit) + kSlack >= digits.size() &&
         digits.find_first_of(",;|\t") == std::string_view::npos;
}

}  // namespace

std::size_t longest_run(std::string_view text, bool (*test)(char)) {
  std::size_t longest = 0;
  std::size_t run = 0;
  for (const char c : text) longest = std::max(longest, run = test(c) ? run + 1 : 0);
  return longest;
}

bool has_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_rule(std::string_view line) {
  return has_only(line, "-+|:,; \t─┌┬┐├┼┤└┴┘") &&
         (line.find("---") != line.npos || line.find("───") != line.npos);
}

bool is_spreadsheet_error(std::string_view text) {
  constexpr std::size_t kLongestMark = 24;
  const std::string_view mark = text.substr(0, text.find_first_of(",;|\t"));
  if (mark.size() < 3 || mark.size() > kLongestMark || !mark.starts_with('#')) return false;
  const std::string_view word = mark.substr(1, mark.find(' ') - 1);
  if (word.empty() || !(is_capital(word.front()) || !is_ascii(word.front()))) return false;
  // #N/A has one letter on each side in most languages, and may have a reason after it.
  if (count(word, starts_character) == 3 && word.find('/') != std::string_view::npos) return true;
  if (word.size() + 1 < mark.size()) return false;
  return word.ends_with('!') || word.ends_with('?') ||
         all_among({std::string(word)},
                   "NV YOK HIÁNYZIK NEDOSTUPNÝ NENÍ_K_DISPOZICI GETTING_DATA "
                   "Error ERROR Deleted Fehler Gelöscht Erreur Supprimé");
}

bool is_scientific(std::string_view text) {
  const std::size_t mark = text.find_first_of("eE");
  if (mark == std::string_view::npos || mark == 0) return false;
  std::string_view exponent = text.substr(mark + 1);
  if (exponent.starts_with('+')) exponent.remove_prefix(1);
  return has_only(text.substr(0, mark), "0123456789.,") && is_decimal(exponent) && !is_hex(text);
}

bool has_control_characters(std::string_view text) {
  return std::ranges::any_of(
      text, [](char c) { return is_ascii(c) && c < ' ' && c != '\t' && c != '\n' && c != '\r'; });
}

bool holds_key_digits(std::string_view text) {
  return longest_run(text, is_hex_digit) >= 3 * kScalarDigits / 4;
}

bool holds_long_value(std::string_view text) {
  constexpr std::size_t kLongWord = 40;  // A key in base58 or base64 is longer.
  const std::size_t digits = count(text, is_hex_digit);
  const bool is_grouped = digits >= kLongWord && 10 * digits >= 9 * count(text, is_alphanumeric);
  return is_grouped || longest_run(text, is_hex_digit) >= kShortestSecret ||
         longest_run(text, is_alphanumeric) >= kLongWord || holds_random_token(text);
}

Risk risk_of(std::string_view cell) {
  constexpr std::size_t kShortestKey = 43;  // In base64. Most addresses and UUIDs are shorter.
  if (!holds_long_value(cell)) return Risk::none;
  const bool is_public = is_point(cell) && digits_of(cell).size() > kScalarDigits;
  return cell.size() < kShortestKey || is_public ? Risk::part_of_key : Risk::whole_key;
}

bool could_be_key(std::string_view cell) {
  cell = unwrap(cell);
  if (is_scientific(cell)) {
    const std::string_view exponent = cell.substr(cell.find_last_of("eE+") + 1);
    return exponent.size() > 2 || (exponent.size() == 2 && exponent >= "30");  // Money is less.
  }
  if (is_point(cell)) return digits_of(cell).size() == kScalarDigits;
  const std::size_t decimals = longest_run(cell, is_decimal_digit);
  return is_nearly_hex(cell, kScalarDigits) || is_base58_key(cell) ||
         (decimals >= 70 && decimals <= 78 && cell.size() <= decimals + 2);
}

bool could_be_point(std::string_view cell) {
  return is_nearly_hex(cell, kScalarDigits) || is_nearly_hex(cell, kUncompressedDigits) ||
         (is_scientific(cell) && could_be_key(cell));
}

std::string_view other_base_of(std::string_view cell) {
  if (is_base58_key(cell)) return "base58";
  const bool is_base64 = cell.size() >= 43 && count(cell, is_base64_digit) == cell.size() &&
                         count(cell, is_hex_digit) + 8 < count(cell, is_alphanumeric);
  return is_base64 ? "base64" : "";
}

bool is_short_value(std::string_view cell) {
  cell = cell.substr(0, cell.find(" #"));
  std::string_view digits = digits_of(cell);
  if (digits.size() < unwrap(cell).size()) return true;                     // It has 0x.
  if (digits.size() > 2 && digits.ends_with('h')) digits.remove_suffix(1);  // As in FFh.
  if (digits.starts_with('-') || digits.starts_with('+')) digits.remove_prefix(1);
  const bool is_fraction =
      has_only(digits, "0123456789.") && std::count(digits.begin(), digits.end(), '.') == 1;
  const bool is_mostly_hex = count(digits, is_alphanumeric) == digits.size() &&
                             count(digits, is_decimal_digit) >= 2 &&
                             4 * count(digits, is_hex_digit) >= 3 * digits.size();
  const bool is_stand_in =
      digits.size() < 10 && all_among(words_of(digits),
                                      "null nil none nan na n a inf infinity undefined unknown "
                                      "todo tbd true false invalid");
  return is_hex(digits) || is_fraction || is_mostly_hex || is_scientific(digits) ||
         is_spreadsheet_error(digits) || (is_stand_in && digits.size() > 2) || digits == "NA";
}

bool is_name(std::string_view cell) {
  // What a program prints for a value that it lacks or can't show: <NA>, \N or System.Byte[].
  const bool is_placeholder = cell.find_first_of("<([{\\") == 0 || cell.ends_with("[]");
  // As in "6e340b9c...17afa01d", which a narrow table shows of a key.
  const std::size_t digits = count_hex_digits(cell);
  const std::string_view rest = cell.substr(digits);
  const bool is_abridged =
      digits >= 8 || (digits > 0 && (rest.starts_with("..") || rest.starts_with("\u2026")));
  if (!has_a_word(cell) || is_placeholder || is_abridged || has_control_characters(cell) ||
      holds_long_value(cell) || is_short_value(cell))
    return false;
  const Words words = words_of(cell);
  if (words.size() >= 12) return !has_only(cell, " abcdefghijklmnopqrstuvwxyz");  // A seed phrase.
  // As in "missing key" or "not_a_key", but not "Private key (do not share)".
  return words.size() > 3 ||
         count_among(words, "no not notakey bad invalid missing lost error err redacted pending") ==
             0;
}

Hint hint_of(std::string_view name) {
  const Words words = words_of_name(name);
  const std::string joined = std::accumulate(words.begin(), words.end(), std::string());
  const auto holds = [&](auto... parts) { return ((joined.find(parts) != joined.npos) || ...); };
  // A longer title may speak of public keys or of hashes, and stand over private keys.
  const bool is_brief = words.size() <= 5;
  const bool is_sha = count_among(words, "sha") > 0 && name.find("256") != name.npos;
  if (is_brief &&
      (is_sha || holds("hash", "digest", "checksum", "txid", "transactionid", "chaincode")))
    return Hint::hash;
  if (holds("priv", "secret", "seckey", "xprv") || all_among({joined}, "sk k wif"))
    return Hint::scalar;
  if (is_brief && (count_among(words, "pub public point points") > 0 ||
                   holds("pubk", "publick", "xonly") || all_among({joined}, "p q")))
    return Hint::point;
  if (holds("scalar", "tweak")) return Hint::scalar;
  if (joined.ends_with("key") || joined.ends_with("keys") || joined.ends_with("keyhex"))
    return Hint::key;
  return holds("key", "hex") ? Hint::vague : Hint::nothing;
}

bool names_only_a_value(std::string_view name) {
  Words words = words_of_name(name);
  std::erase_if(words, [](const std::string& word) { return all_among({word}, "hex x only"); });
  return all_among(words,
                   "key keys priv private privkey privatekey secret seckey secretkey pub "
                   "public pubkey publickey scalar point tweak");
}

bool is_common_name(std::string_view name) {
  return all_among(words_of_name(name),
                   "id name value label user owner wallet account address "
                   "index note data column col field c v x y");
}

bool is_safe_to_show(std::string_view name) {
  return name.size() <= 40 && longest_run(name, is_alphanumeric) <= 18 &&
         count(name, is_decimal_digit) <= 4 && name.find_first_of("\r\n") == name.npos &&
         is_name(name);
}

}  // namespace griffin::cli
