/// What a cell seems to be, when it is no valid value. In doubt it is a damaged value: that stops
/// the run, while a row that is taken for a title shifts every result.
#pragma once

#include <cstdint>
#include <string_view>

namespace griffin::cli {

std::size_t longest_run(std::string_view text, bool (*test)(char));
bool has_only(std::string_view text, std::string_view characters);
bool has_control_characters(std::string_view text);

/// What a spreadsheet leaves in a cell whose formula failed, as #N/A, #WERT! or #Deleted.
bool is_spreadsheet_error(std::string_view text);

bool is_scientific(std::string_view text);  ///< As 1.2E+63, or 1,2E+63.
bool is_rule(std::string_view line);        ///< Of a drawn table, as ----+---.

/// Whether most of a key's digits stand in it in a row.
bool holds_key_digits(std::string_view text);

/// Whether it could hold a key in any spelling, whole or in part.
bool holds_long_value(std::string_view text);

/// What copying a cell could give away.
enum class Risk : std::uint8_t { none, part_of_key, whole_key };
Risk risk_of(std::string_view cell);

/// Whether a cell is a key in hex give or take a few digits, in decimal, WIF or as an xprv, or what
/// a spreadsheet makes of one.
bool could_be_key(std::string_view cell);
bool could_be_point(std::string_view cell);

/// "base58" or "base64", if a cell is bytes in one of them.
std::string_view other_base_of(std::string_view cell);

/// Whether a cell is a number, hex digits such as "deadbeef", or a stand-in such as "NULL".
bool is_short_value(std::string_view cell);

/// Whether a cell could be a column's name.
bool is_name(std::string_view cell);

/// What a name says of its column: "txid" or "key_hash" (64 digits that are no key), "pubkey",
/// "secret" or "tweak", "signing_key" (private or public), and "key_id" or "hex".
enum class Hint : std::uint8_t { nothing, hash, point, scalar, key, vague };
Hint hint_of(std::string_view name);

bool names_only_a_value(std::string_view name);  ///< As "private_key", but not "key to come".
bool is_common_name(std::string_view name);      ///< As "user_id" or "_c0".
bool is_safe_to_show(std::string_view name);     ///< Too plain to be a key, even in no header.

}  // namespace griffin::cli
