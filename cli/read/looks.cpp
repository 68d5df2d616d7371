#include "cli/read/looks.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "cli/read/values.h"

namespace griffin::cli {
namespace {

using Words = std::initializer_list<std::string_view>;

/// A longer title may speak of public keys or of hashes, and stand over private keys.
constexpr std::size_t kMostWordsInAName = 5;

constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool starts_character(char c) { return (c & 0xc0) != 0x80; }  // In UTF-8.

std::size_t count(std::string_view text, bool (*test)(char)) {
  return std::count_if(text.begin(), text.end(), test);
}

std::size_t longest_run(std::string_view text, bool (*test)(char)) {
  std::size_t longest = 0;
  std::size_t run = 0;
  for (const char character : text) {
    run = test(character) ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return longest;
}

bool has_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_among(std::string_view word, Words words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (const auto* start = text.begin(); start != text.end();) {
    const auto* const end = std::find_if_not(start, text.end(), is_letter);
    if (end != start) words.push_back(lower_case({start, end}));
    start = std::find_if(end, text.end(), is_letter);
  }
  return words;
}

/// As in "missing key" or "not_a_key", but not "Private key (do not share)".
bool tells_of_a_loss(std::string_view cell) {
  const std::vector<std::string> words = words_of(cell);
  return words.size() <= 3 && std::any_of(words.begin(), words.end(), [](std::string_view word) {
           return is_among(word, {"no", "not", "notakey", "bad", "invalid", "missing", "lost",
                                  "error", "redacted", "pending", "err"});
         });
}

/// As in "6e340b9c...17afa01d", which a narrow table shows of a key.
bool is_abridged(std::string_view cell) {
  const std::string_view start = cell.substr(0, count_hex_digits(cell));
  const std::string_view rest = cell.substr(start.size());
  return start.size() >= 8 ||
         (!start.empty() && (rest.starts_with("..") || rest.starts_with("\u2026")));
}

/// Hex digits are none, nor is what parts or masks them, as in "5fec eb66" or "5fecXXXX57e9".
bool has_a_word(std::string_view cell) {
  const bool is_masked = lower_case(cell).find("xx") != std::string::npos;
  return std::any_of(cell.begin(), cell.end(), [&](char c) {
    // In UTF-8, C2 and E2 start signs such as dots and dashes.
    if (!is_ascii(c)) return starts_character(c) && c != '\xc2' && c != '\xe2';
    return is_letter(c) && !is_hex_digit(c) && !(is_masked && (c == 'x' || c == 'X'));
  });
}

/// What a program prints for a value that it lacks or can't show: <NA>, \N or System.Byte[].
bool is_placeholder(std::string_view cell) {
  return cell.find_first_of("<([{\\") == 0 || cell.ends_with("[]");
}

bool is_seed_phrase(std::string_view cell) {
  return std::count(cell.begin(), cell.end(), ' ') >= 11 &&
         std::all_of(cell.begin(), cell.end(),
                     [](char c) { return c == ' ' || (c >= 'a' && c <= 'z'); });
}

/// In base 58 or 64, capitals and digits turn up far more often than they do in CamelCase.
bool holds_random_token(std::string_view text) {
  constexpr std::size_t kShortest = 20;
  if (text.find("Key") != std::string_view::npos && text.size() < 2 * kShortest)
    return false;  // PrivKeySecp256k1Hex
  std::size_t size = 0;
  std::size_t turns = 0;
  char before = ' ';
  for (const char c : text) {
    if (!is_alphanumeric(c) && std::string_view("+/-_").find(c) == std::string_view::npos) {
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

/// Hex with a stray character or two, and of about this length.
bool is_nearly_hex(std::string_view cell, std::size_t size) {
  constexpr std::size_t kSlack = 8;
  const std::string_view digits = digits_of(cell);
  return digits.size() + kSlack >= size && digits.size() <= size + kSlack &&
         count(digits, is_hex_digit) + kSlack >= digits.size() &&
         digits.find_first_of(",;\t") == std::string_view::npos;
}

}  // namespace

bool is_spreadsheet_error(std::string_view text) {
  constexpr std::size_t kLongestMark = 24;
  const std::string_view mark = text.substr(0, text.find_first_of(",;\t"));
  if (mark.size() < 3 || mark.size() > kLongestMark || !mark.starts_with('#')) return false;
  const std::string_view word = mark.substr(1, mark.find(' ') - 1);
  if (word.empty() || !(is_capital(word.front()) || !is_ascii(word.front()))) return false;
  // #N/A has one letter on each side in most languages, and may have a reason after it.
  if (count(word, starts_character) == 3 && word.find('/') != std::string_view::npos) return true;
  if (word.size() + 1 < mark.size()) return false;
  return word.ends_with('!') || word.ends_with('?') ||
         is_among(word, {"NV", "YOK", "HIÁNYZIK", "NEDOSTUPNÝ", "NENÍ_K_DISPOZICI", "GETTING_DATA",
                         "Error", "ERROR", "Deleted", "Fehler", "Gelöscht", "Erreur", "Supprimé"});
}

bool is_scientific(std::string_view text) {
  const std::size_t mark = text.find_first_of("eE");
  if (mark == std::string_view::npos || mark == 0) return false;
  std::string_view exponent = text.substr(mark + 1);
  if (exponent.starts_with('+')) exponent.remove_prefix(1);
  return has_only(text.substr(0, mark), "0123456789.,") && is_decimal(exponent) && !is_hex(text);
}

bool has_control_characters(std::string_view text) {
  return std::any_of(text.begin(), text.end(), [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  });
}

bool holds_key_digits(std::string_view text) {
  return longest_run(text, is_hex_digit) >= 3 * kScalarDigits / 4;
}

bool holds_long_value(std::string_view text) {
  constexpr std::size_t kLongHex = 20;   // A time stamp is shorter.
  constexpr std::size_t kLongWord = 40;  // A key in base 58 or base 64 is longer.
  const std::size_t digits = count(text, is_hex_digit);
  const bool is_grouped = digits >= kLongWord && 10 * digits >= 9 * count(text, is_alphanumeric);
  return is_grouped || longest_run(text, is_hex_digit) >= kLongHex ||
         longest_run(text, is_alphanumeric) >= kLongWord || holds_random_token(text);
}

bool is_prose(std::string_view cell) {
  const std::vector<std::string> words = holds_key_digits(cell)
                                             ? std::vector<std::string>()
                                             : words_of(cell.substr(0, cell.find_first_of(" :")));
  return cell.find_first_of(" :") != std::string_view::npos && words.size() == 1 &&
         !is_hex(words.front()) && is_letter(cell.front());
}

Risk risk_of(std::string_view cell) {
  constexpr std::size_t kShortestKey = 43;  // In base 64. Most addresses and UUIDs are shorter.
  if (!holds_long_value(cell)) return Risk::none;
  const bool is_public = is_point(cell) && digits_of(cell).size() > kScalarDigits;
  return cell.size() < kShortestKey || is_public ? Risk::part_of_key : Risk::whole_key;
}

bool is_nearly_scalar(std::string_view cell) {
  constexpr std::string_view kLargeExponent = "30";  // An amount of money has a smaller one.
  if (is_scientific(cell)) {
    const std::string_view exponent = cell.substr(cell.find_last_of("eE+") + 1);
    return exponent.size() > kLargeExponent.size() ||
           (exponent.size() == kLargeExponent.size() && exponent >= kLargeExponent);
  }
  return is_nearly_hex(cell, kScalarDigits) &&
         !(is_point(cell) && !is_scalar(cell, Spelling::hex64));
}

bool is_key_in_other_spelling(std::string_view cell) {
  cell = unwrap(cell);
  cell.remove_prefix(cell.rfind(':') + 1);  // Electrum writes p2wpkh:WIF.
  if (count(cell, is_alphanumeric) < cell.size()) return false;
  const bool is_wif = (cell.size() == 51 && cell.find_first_of("59") == 0) ||
                      (cell.size() == 52 && cell.find_first_of("KLc") == 0);
  const bool is_extended = cell.size() == 111 && cell.substr(1).starts_with("prv");
  return is_wif || is_extended || (cell.size() >= 70 && cell.size() <= 78 && is_decimal(cell));
}

bool is_nearly_point(std::string_view cell) {
  return is_nearly_scalar(cell) || is_point(cell) || is_nearly_hex(cell, 2 * kPointSlot);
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
  return is_hex(digits) || is_fraction || is_mostly_hex || is_scientific(digits) ||
         is_spreadsheet_error(digits) ||
         (digits.size() < 10 &&
          is_among(lower_case(digits),
                   {"null", "nil", "none", "nan", "na", "n/a", "inf", "infinity", "undefined",
                    "unknown", "todo", "tbd", "true", "false", "invalid"}));
}

bool is_name(std::string_view cell) {
  return has_a_word(cell) && !is_placeholder(cell) && !has_control_characters(cell) &&
         !holds_long_value(cell) && !is_short_value(cell) && !is_abridged(cell) &&
         !is_seed_phrase(cell) && !tells_of_a_loss(cell);
}

bool is_date(std::string_view cell) {
  return has_only(cell, "0123456789-/.: T") && count(cell, is_decimal_digit) >= 4 &&
         count(cell, is_decimal_digit) + 2 <= cell.size() && is_decimal_digit(cell.back());
}

bool is_safe_to_show(std::string_view name) {
  return name.size() <= 40 && longest_run(name, is_alphanumeric) <= 18 &&
         count(name, is_decimal_digit) <= 4 &&
         name.find_first_of("\r\n") == std::string_view::npos && is_name(name);
}

Hint hint_of(std::string_view name) {
  if (!is_name(name)) return Hint::nothing;
  const std::string lower = lower_case(name);
  const std::vector<std::string> words = words_of(name);
  const auto has_any = [&](Words parts) {
    return std::any_of(parts.begin(), parts.end(), [&](std::string_view part) {
      return lower.find(part) != std::string::npos;
    });
  };
  if (has_any({"priv", "secret", "seckey", "xprv"}) || is_among(lower, {"sk", "k", "wif"}))
    return Hint::scalar;
  const bool has_public_word = std::any_of(words.begin(), words.end(), [](std::string_view word) {
    return is_among(word, {"pub", "public", "point", "points"});
  });
  if (words.size() <= kMostWordsInAName &&
      (has_public_word || has_any({"pubk", "publick", "xonly"}) || is_among(lower, {"p", "q"}))) {
    return Hint::point;
  }
  if (has_any({"scalar", "tweak"})) return Hint::scalar;
  return has_any({"key", "hex"}) ? Hint::either : Hint::nothing;
}

bool names_a_hash(std::string_view name) {
  std::string joined = lower_case(name);
  std::erase_if(joined, [](char c) { return !is_alphanumeric(c); });
  const Words parts{"hash", "sha256", "digest", "checksum", "txid", "transactionid", "chaincode"};
  return is_name(name) && words_of(name).size() <= kMostWordsInAName &&
         std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return joined.find(part) != std::string::npos; });
}

bool names_only_a_value(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const auto is_noun = [](std::string_view word) {
    return is_among(word, {"key", "keys", "privkey", "privatekey", "seckey", "secretkey", "pubkey",
                           "publickey", "scalar", "point", "tweak"});
  };
  return std::any_of(words.begin(), words.end(), is_noun) &&
         std::all_of(words.begin(), words.end(), [&](std::string_view word) {
           return is_noun(word) || is_among(word, {"priv", "private", "secret", "pub", "public",
                                                   "hex", "x", "only"});
         });
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (is_letter(character)) character |= 'a' - 'A';
  }
  return lower;
}

}  // namespace griffin::cli
