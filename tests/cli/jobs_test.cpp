// derive, verify, recover and scan, against libsecp256k1.
#include <fmt/format.h>

#include "oracle.h"
#include "program.h"
#include "support/devices.h"
#include "testing/ec/secp.h"

namespace griffin::test {
namespace {

using testing::HasSubstr;

std::string to_hex(secp::View bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

// m/0H of BIP 32's first vector, and what it holds.
const std::string kXpub =
    "xpub68Gmy5EdvgibQVfPdqkBBCHxA5htiqg55crXYuXoQRKfDBFA1WEjWgP6LHhwBZeNK1VTsfTFUHCdrfp1bgwQ9xv5sk"
    "i8PX9rL2dZXvgGDnw";
const std::string kXpubKey = "035a784662a4a20a65bf6aab9ae98a6c068a81c52e4b032c0fb5400c706cfccc56";
const std::string kXpubChainCode =
    "47fdacbd0f1097043b78c63c20c34ef4ed9a111d980047ad16282c7ae6236141";

secp::Bytes key_at(const std::vector<int>& path) {
  secp::Bytes node = bytes_of(kXpubKey + kXpubChainCode);
  for (const int index : path) {
    node = secp::derive_child(secp::View(node).first(33), secp::View(node).last(32), index,
                              ec::Format::compressed)
               .bytes;
  }
  node.resize(33);
  return node;
}

/// Rows of an ID, a key in each format by turns, a digest, a Schnorr and a recoverable signature.
std::vector<std::vector<std::string>> signed_rows(int count) {
  const std::vector<std::string> secrets = random_keys(count);
  const std::vector<std::string> digests = random_keys(count, 2);
  std::vector<std::vector<std::string>> rows;
  for (int i = 0; i < count; ++i) {
    const secp::Bytes secret = bytes_of(secrets[i]);
    rows.push_back({fmt::format("#{}", i),
                    public_key(secrets[i], i % 2 == 0 ? "compressed" : "uncompressed"), digests[i],
                    to_hex(secp::sign_schnorr(secret, bytes_of(digests[i]))),
                    to_hex(secp::sign_ecdsa(secret, bytes_of(digests[i])))});
  }
  return rows;
}

std::string signed_table(const std::vector<std::vector<std::string>>& rows,
                         const std::string& separator = ",") {
  std::string table = fmt::format("id{0}Key{0}digest{0}schnorr{0}recoverable{0}ecdsa\n", separator);
  for (const auto& row : rows)
    table += fmt::format("{}{}{}\n", fmt::join(row, separator), separator, row[4].substr(0, 128));
  return table;
}

std::string times(int count, const std::string& text) { return join(std::vector(count, text), ""); }

const std::string kSchnorr =
    "verify --scheme schnorr --key-column key --message-column digest --signature-column schnorr";
const std::string kEcdsa =
    "verify --scheme ecdsa --key-column key --digest-column digest --signature-column ecdsa";

class Jobs : public DeviceTest {
 protected:
  [[nodiscard]] Outcome run(const std::string& arguments, const std::string& input = "") const {
    return folder_.run("griffin " + arguments + " --device " + to_string(device()), input);
  }

  /// Three ranks must write what one process prints. Their parts are a few rows each.
  void expect_same_under_mpi(const std::string& arguments) const {
    if (folder_.run("type mpirun && test -e \"$(type -p griffin)-mpi.so\"").status != 0) return;
    const Outcome alone = run(arguments);
    const Outcome shared =
        folder_.run("OMPI_MCA_odls_base_sigkill_timeout=0 " + launch_ranks(3) + "griffin " +
                    arguments + " -o shared --device " + to_string(device()));
    EXPECT_EQ(shared.status, alone.status) << shared.err;
    EXPECT_THAT(shared.err, HasSubstr(alone.err));
    EXPECT_EQ(folder_.read("shared"), alone.out);
  }

  /// Writes the scan key, and returns the command.
  [[nodiscard]] std::string scan_command(const secp::Wallet& wallet) const {
    folder_.write("scan-key", to_hex(wallet.scan_key));
    return "scan --scan-key-file scan-key --spend-key " + to_hex(wallet.spend_key) +
           " --tweak-column tweak --outputs-column outputs";
  }

  Folder folder_;
};
GRIFFIN_ON_EVERY_DEVICE(Jobs);

TEST_P(Jobs, DeriveEveryPathInOrder) {
  folder_.write("xpub", "\xef\xbb\xbf# Account 0\r\n" + kXpub + " \r\n");
  std::string keys;
  std::string taproot;
  for (int i = 0; i < 2 * 50; ++i) {
    const secp::Bytes key = key_at({i / 50, 7, 2147483598 + i % 50});
    keys += to_hex(key) + "\n";
    taproot += to_hex(secp::taproot_output_key(key, {}).bytes).substr(0, 64) + "\n";
  }
  const std::string command = "derive --xpub-file xpub --path 0-1/7/2147483598-2147483647";
  EXPECT_THAT(run(command), prints(keys));
  EXPECT_THAT(run(command + " --taproot"), prints(taproot));
  // The BIP's m/0H/1.
  EXPECT_THAT(run("derive --xpub-file - --path 1 --format xonly", kXpub),
              prints("501e454bf00751f24b1b489aa925215d66af2234e3891c3b21a52bedb3cd711c\n"));
  expect_same_under_mpi(command);
}

TEST_P(Jobs, DeriveALargeRangeInBatches) {
  EXPECT_THAT(folder_.run(fmt::format("griffin derive --xpub-file - --path 0-1/0-69999 --device {} "
                                      "| sed -n '70001p;131073p;$p;$='",
                                      to_string(device())),
                          kXpub),
              prints(join({to_hex(key_at({1, 0})), to_hex(key_at({1, 61072})),
                           to_hex(key_at({1, 69999})), "140000"})));
}

TEST_P(Jobs, VerifyGivesAVerdictARowAndFailsIfAnyDoes) {
  auto rows = signed_rows(30);
  for (const std::string& command : {kSchnorr, kEcdsa}) {
    EXPECT_THAT(run(command, signed_table(rows)), prints(times(30, "valid\n")));
  }
  rows[1][2] = kOne;
  rows[28][1] = kOffTheCurve;
  folder_.write("rows", signed_table(rows));
  const std::string verdicts = "valid\ninvalid\n" + times(26, "valid\n") + "invalid\nvalid\n";
  for (const std::string& command : {kSchnorr, kEcdsa}) {
    EXPECT_THAT(
        run(command + " rows"),
        stops_with("2 invalid rows of 30; the first is rows, line 3: the signature does not match",
                   verdicts));
  }
  expect_same_under_mpi(kSchnorr + " rows --keep-column id");
}

TEST_P(Jobs, RecoverKeys) {
  auto rows = signed_rows(3);
  const std::vector<std::string> secrets = random_keys(3);
  const std::string command =
      "recover --digest-column 3 --signature-column 5 --header --format xonly";
  EXPECT_THAT(run(command, signed_table(rows)), prints(public_keys(secrets, "xonly")));
  rows[1][4].replace(128, 2, "1b");
  const std::string first = public_key(secrets[0], "xonly") + "\n";
  EXPECT_THAT(run(command, signed_table(rows)),
              stops_with("line 3: the signature's r, s or recovery id", first));
  EXPECT_THAT(run(command + " --on-invalid mark --keep-column 1", signed_table(rows)),
              stops_with("marked 1 invalid row of 3",
                         "\"#0\"," + first + "\"#1\",invalid\n\"#2\"," +
                             public_key(secrets[2], "xonly") + "\n",
                         0));
}

TEST_P(Jobs, ScanRowsOfTransactionsOrOfOutputs) {
  const secp::Wallet wallet(bytes_of(random_keys(1, 5)[0]), bytes_of(public_key(kOne)), {0, 4});
  std::string by_transaction = "txid,tweak,outputs\n";
  std::string by_output = by_transaction;
  std::string expected;
  for (int i = 0; const std::string& secret : random_keys(7, 6)) {
    const std::string tweak = public_key(secret, ++i == 2 ? "uncompressed" : "compressed");
    // Descending, so that a transaction that is cut in two loses payments.
    std::vector<secp::Bytes> outputs{bytes_of(secret)};
    for (int k = i % 4 * 2 - 1; k >= 0; --k)
      outputs.push_back(wallet.output_for(bytes_of(tweak), k, std::array{-1, 0, 4}[k % 3]));
    std::vector<secp::Payment> payments;
    wallet.scan(bytes_of(tweak), {outputs.begin(), outputs.end()}, 0, payments);
    std::ranges::sort(payments);
    for (const secp::Payment& payment : payments) {
      expected += fmt::format("\"tx {}\",{},{},{}\n", i, to_hex(outputs[payment.output]),
                              payment.label < 0 ? "" : std::to_string(payment.label),
                              to_hex(payment.tweak));
    }
    std::vector<std::string> texts;
    for (const secp::Bytes& output : outputs)
      by_output += fmt::format("tx {},{},{}\n", i, tweak, texts.emplace_back(to_hex(output)));
    by_transaction += fmt::format("tx {},{},\"{{{}}}\"\n", i, tweak, fmt::join(texts, ","));
  }
  ASSERT_EQ(std::ranges::count(expected, '\n'), 24);
  const std::string command = scan_command(wallet) + " --labels 3-4 --keep-column txid";
  EXPECT_THAT(run(command, by_transaction), prints(expected));
  folder_.write("rows", by_output);
  EXPECT_THAT(run(command + " rows -o found && stat -c %a found && griffin " + command + " rows"),
              prints("600\n" + expected));
  // A pipe that pauses ends a batch within the first transaction.
  EXPECT_THAT(folder_.run("(head -n 3 rows; sleep 0.3; tail -n +4 rows) | griffin " + command),
              prints(expected));
  expect_same_under_mpi(command + " rows");
  EXPECT_THAT(folder_.run("sed -n 3p rows >> rows && griffin " + command + " rows -o found"),
              stops_with("line 33: this tweak came before"));
}

TEST(JobFiles, AreReadAsPeopleSaveThem) {
  const auto rows = signed_rows(2);
  const std::string table = signed_table(rows);
  const std::string verify = " | griffin " + kSchnorr;
  const Folder folder;
  for (const std::string& text :
       {signed_table(rows, ";"), signed_table(rows, "\t"), signed_table(rows, "  "),
        "\xef\xbb\xbf" + table,
        "# Made today\n\n" + table + ",,,,,\n" + table.substr(0, table.find('\n'))}) {
    EXPECT_THAT(folder.run("cat" + verify, text), prints("valid\nvalid\n")) << text;
  }
  for (const char* filter :
       {"sed 's/$/\\r/' | iconv -t UTF-16", "sed -E 's/,([0-9a-f]{64})/,0x\\U\\1/g'",
        "sed -E 's/[^,]+/\"&\"/g'", "sed 's/,/ | /g; 1a ---+---\n$a (2 rows)'"}) {
    EXPECT_THAT(folder.run(filter + verify, table), prints("valid\nvalid\n")) << filter;
  }
  EXPECT_THAT(folder.run("cat" + verify, "Report, 2026\n" + table),
              stops_with("skipped 1 line above the header", "valid\nvalid\n", 0));
}

TEST(JobFiles, KeepCellsThatRunOverLinesWholeOnEveryThread) {
  auto rows = signed_rows(1);
  rows[0][0] = "\"" + times(300, "a \"\"b\"\"\n") + "\"";
  rows.resize(101, rows[0]);
  const Folder folder;
  folder.write("rows", signed_table(rows));
  EXPECT_THAT(folder.run("OMP_NUM_THREADS=8 griffin " + kEcdsa + " rows --keep-column id"),
              prints(times(101, rows[0][0] + ",valid\n")));
}

TEST(JobFiles, GetAMessageThatNamesTheCause) {
  const std::string table = signed_table(signed_rows(1));
  const std::string row = table.substr(table.find('\n') + 2);
  const std::string by_position =
      "verify --scheme schnorr --key-column 2 --message-column 3 --signature-column 4";
  const std::vector<std::tuple<std::string, std::string, std::string>> cases{
      {kSchnorr, row,
       "line 1: no header above this line has the columns 'key', 'digest', 'schnorr'"},
      {kSchnorr, "key,key,digest,schnorr\n", "several columns are named 'key'"},
      {by_position, table, "line 1: the key is not hex; if the line is a header, say --header"},
      {by_position + " --header", row, "it is a row and no header"},
      {by_position, "1;2;3;4,5,6,7\n", "give --delimiter"},
      {by_position, "a," + kOne + ",abc,00\n",
       "the message must have an even number of hex digits, but has 3"},
      {by_position, "a," + kOne + ",,\n", "the signature is missing"},
      {by_position, "a," + kOne + ",," + kOne + "\n",
       "the signature must have 128 hex digits, but has 64"},
      {kSchnorr, "id,key,digest,schnorr,r,e\nBig, Al" + row,
       "line 2: it has 7 columns, but the header has 6"},
      {kSchnorr, "", "it holds no signature to verify"},
      {"derive --xpub-file - --path 0", kXpub.substr(0, 110) + "x", "checksum is wrong"},
      {"derive --xpub-file - --path 0", kXpub.substr(1), "111 characters, but this has 110"},
      {"derive --xpub-file - --path 0", kXpub + "\n" + kXpub, "one extended public key"},
      {"derive --xpub-file - --path m/0", kXpub, "at depth 1"}};
  for (const auto& [arguments, input, message] : cases) {
    EXPECT_THAT(Folder().run("griffin " + arguments, input), stops_with(message)) << arguments;
  }
}

TEST(JobFiles, NeverShowAPrivateKey) {
  const std::string xprv =
      "xprv9s21ZrQH143K3QTDL4LXw2F7HEK3wJUD2nW2nRk4stbPy6cq3jPPqjiChkVvvNKmPGJxWUtg6LnF5kejMRNNU3TG"
      "tRBeJgk33yuGBxrMPHi";
  const Folder folder;
  EXPECT_EQ(
      folder.run("griffin derive --path 0 --xpub-file -", xprv),
      (Outcome{1, "",
               "griffin: standard input: this is a private extended key; give its public one\n"}));
  for (const std::string& arguments :
       {"derive --path 0 --xpub-file " + xprv, "derive --xpub-file - --path " + xprv,
        "scan --scan-key-file k --tweak-column 1 --outputs-column 2 --spend-key " + kOrder}) {
    const Outcome outcome = folder.run("griffin " + arguments);
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, testing::Not(testing::ContainsRegex("[0-9a-zA-Z]{20}")));
  }
}

TEST(JobFiles, AreNeverReplacedByTheirResults) {
  const Folder folder;
  const std::string table = signed_table(signed_rows(1));
  folder.write("rows", table);
  folder.write("xpub", kXpub);
  EXPECT_THAT(folder.run("griffin " + kSchnorr + " rows -o rows"), stops_with("also an input"));
  EXPECT_THAT(folder.run("cat rows | griffin " + kSchnorr + " -o rows"),
              stops_with("may be what feeds the pipe"));
  EXPECT_THAT(folder.run("griffin derive --path 0 --xpub-file xpub -o xpub"),
              stops_with("also an input"));
  EXPECT_EQ(folder.read("rows"), table);
  const std::string piped = "cat rows | griffin " + kSchnorr + " --keep-column id -o out";
  EXPECT_THAT(folder.run(piped + " && " + piped + " && cat out"), prints("\"#0\",valid\n"));
}

TEST(JobUsage, IsCheckedBeforeAnyFileIsRead) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"derive --xpub-file x --path 0h/1", "hardened"},
      {"derive --xpub-file x --path 2147483648", "from 0 to 2147483647"},
      {"derive --xpub-file x --path 0//1", "from 0 to 2147483647"},
      {"derive --xpub-file x --path 9-5", "backwards"},
      {"derive --xpub-file x --path 0-9999999/0-9999999", "at most"},
      {"derive --xpub-file x --path 0 --taproot --format compressed", "excludes"},
      {"verify --key-column 1 --message-column 2 --signature-column 3", "--scheme is required"},
      {"recover --digest-column 1", "--signature-column is required"},
      {kSchnorr + " --allow-high-s", "--scheme ecdsa"},
      {kSchnorr + " --no-header", "give their positions"},
      {"scan --scan-key-file k --tweak-column 1 --outputs-column 2 --labels 0-4294967295 "
       "--spend-key " +
           kXpubKey,
       "at most"}};
  for (const auto& [arguments, message] : cases) {
    EXPECT_THAT(Folder().run("griffin " + arguments), stops_with(message, "", 2)) << arguments;
  }
}

}  // namespace
}  // namespace griffin::test
