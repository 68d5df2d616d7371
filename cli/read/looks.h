/// What a cell seems to be, when it is no valid value. In doubt it is a damaged value: that stops
/// the run, while a row that is taken for a title shifts every result.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace griffin::cli {

/// What a spreadsheet leaves in a cell whose formula failed, as #N/A, #WERT! or #Deleted.
bool is_spreadsheet_error(std::string_view text);

/// As in 1.2E+63, or 1,2E+63.
bool is_scientific(std::string_view text);

bool has_control_characters(std::string_view text);

/// Whether most of a key's digits stand in it in a row.
bool holds_key_digits(std::string_view text);

/// Whether it could hold a key in any spelling, whole or in part.
bool holds_long_value(std::string_view text);

/// Whether a cell starts with a word and goes on, as a title with an address or a URL does.
bool is_prose(std::string_view cell);

/// What copying a cell could give away.
enum class Risk : std::uint8_t { none, part_of_key, whole_key };
Risk risk_of(std::string_view cell);

/// Whether a cell is 64 hex digits give or take a few, or what a spreadsheet makes of them.
bool is_nearly_scalar(std::string_view cell);

/// The same for a point.
bool is_nearly_point(std::string_view cell);

/// Whether a cell has the shape of a private key in WIF, as an xprv or in decimal.
bool is_key_in_other_spelling(std::string_view cell);

/// Whether a cell is a number, hex digits such as "deadbeef", or a stand-in such as "NULL".
bool is_short_value(std::string_view cell);

/// Whether a cell could be a column's name.
bool is_name(std::string_view cell);

/// As 2024-01-05 is, which a title may hold where the rows have their keys.
bool is_date(std::string_view cell);

/// Whether a name is too plain to be a key, even if its line is no header after all.
bool is_safe_to_show(std::string_view name);

/// What a column's name says that it holds.
enum class Hint : std::uint8_t { nothing, scalar, point, either };
Hint hint_of(std::string_view name);

/// As "txid" and "key_hash" do: 64 hex digits that are no key.
bool names_a_hash(std::string_view name);

/// As "private_key" does, and "key to come" does not.
bool names_only_a_value(std::string_view name);

std::string lower_case(std::string_view text);

}  // namespace griffin::cli
