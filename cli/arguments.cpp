// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "bench/registry.h"
#include "cli/jobs/ranges.h"
#include "cli/read/layout.h"
#include "cli/read/values.h"
#include "cli/size.h"
#include "tune/family.h"

namespace griffin::cli {
namespace {

constexpr const char* kCurveNotes =
    R"(Values are hex at full width, with or without 0x: 64 digits for a key or scalar, and 66, 130 or
64 for a compressed, uncompressed or x-only point. They may stand in columns, as in CSV or
the tables of psql and sqlite3. Blank lines, # comments, a header and titles above it are skipped.
Any other line stops the run with exit status 1, unless --on-invalid is mark.

Under mpirun, the ranks share each FILE and write one OUT, each with the GPU of its local rank.

Secret keys: by default the arithmetic takes constant time. --variable-time is faster, but another
user, program or virtual machine on the same CPU or GPU may then be able to recover the scalars.
Use it only for public ones.)";

constexpr const char* kJobNotes =
    R"(Values are hex, with or without 0x. A column is a name in the header, or a position from 1. With
positions alone, a file has a header only if --header says so. A row that cannot be read stops the
run with exit status 1, unless --on-invalid is mark.

Under mpirun, the ranks share each FILE and write one OUT, each with the GPU of its local rank.)";

/// An option whose value is one of the `names` of an enumeration, given in its order.
template <class Enum, class Target>
CLI::Option* add_named(CLI::App& app, const std::string& flag, Target& choice,
                       const std::vector<std::string>& names, const std::string& description) {
  const auto choose = [&choice, names](const std::string& name) {
    choice = static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  return app.add_option_function<std::string>(flag, choose, description)
      ->type_name(fmt::to_string(fmt::join(names, "|")))
      ->check(CLI::IsMember(names).description(""));
}

/// The same, where one of the names is the default.
template <class Enum>
void add_choice(CLI::App& app, const std::string& flag, Enum& choice,
                const std::vector<std::string>& names, const std::string& description) {
  const std::string& preset = names[static_cast<std::size_t>(choice)];
  add_named<Enum>(app, flag, choice, names, description + ". The default is " + preset);
}

CLI::Option* add_optional(CLI::App& app, const std::string& flag, std::optional<std::string>& value,
                          const std::string& description) {
  const auto store = [&value](const std::string& given) { value = given; };
  return app.add_option_function<std::string>(flag, store, description);
}

// Each check returns what is wrong with a value, or nothing.

std::string check_path(const std::string& path) {
  return path.empty() ? "the file's name is empty" : "";
}

std::string check_delimiter(const std::string& text) {
  const bool is_sign = text.size() == 1 && is_ascii(text[0]) && !is_alphanumeric(text[0]) &&
                       text.find_first_of("\"#\r\n") == std::string::npos;
  return is_sign || text == "\\t" || text == "tab"
             ? ""
             : "give one punctuation mark other than \" and #, a space, or tab";
}

std::string check_point(const std::string& point) {
  if (is_point(point)) return "";
  return is_hex(digits_of(point)) ? explain_point(point) : "give 66, 130 or 64 hex digits";
}

/// The spelling alone: finding the GPU would start CUDA, and its absence is no wrong usage.
bool is_device_name(std::string_view name) {
  constexpr std::string_view kGpuPrefix = "cuda:";
  return name == "auto" || name == "cpu" || name == "cuda" ||
         (name.starts_with(kGpuPrefix) && is_decimal(name.substr(kGpuPrefix.size())));
}

std::string check_device(const std::string& name) {
  return is_device_name(name) ? "" : fmt::format("'{}' is not auto, cpu, cuda or cuda:N", name);
}

std::string check_devices(const std::string& names) {
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = names.find(',', start);
    const std::string name = names.substr(start, end - start);
    if (!is_device_name(name) && name != "cuda:all")
      return fmt::format("'{}' is not auto, cpu, cuda, cuda:N or cuda:all", name);
  }
  return "";
}

void check_together(const CurveCommand& command) {
  const bool reads_bin = command.input_format == Spelling::bin;
  if (reads_bin &&
      (command.column || command.point_column || command.scalar_column || command.keep_column)) {
    throw UsageError("--input-format bin has no columns to choose or keep");
  }
  if (reads_bin && (command.delimiter || command.has_header)) {
    throw UsageError("--input-format bin has no header and no delimiter");
  }
  if (command.keep_column && command.output_format == OutputFormat::bin) {
    throw UsageError("--keep-column writes CSV, so it excludes --output-format bin");
  }
  if (command.point_format && !reads_bin) {
    throw UsageError("--point-format needs --input-format bin; in text, a point's length tells");
  }
  if (command.column && command.point_column && command.scalar_file) {
    throw UsageError("--column and --point-column both give the point's column");
  }
  if (command.scalar_file == "-" && std::ranges::count(command.inputs, "-") > 0) {
    throw UsageError(
        command.is_job()
            ? "--scan-key-file: standard input cannot hold both the key and the rows"
            : "--scalar-file: standard input cannot hold both the scalar and the points");
  }
  const auto& columns = command.job.columns;
  const auto is_name = [](const std::optional<std::string>& column) {
    return column && !is_decimal(*column);
  };
  if (command.is_job() && command.has_header == false &&
      (std::ranges::any_of(columns, is_name) || is_name(command.keep_column))) {
    throw UsageError("--no-header leaves columns no names; give their positions");
  }
  if (command.options.allow_high_s && command.job.scheme != Scheme::ecdsa) {
    throw UsageError("--allow-high-s is for --scheme ecdsa");
  }
}

void add_shared_operands(CLI::App& app, CurveCommand& command) {
  CLI::Option* scalar = add_optional(app, "--scalar-file", command.scalar_file,
                                     "One scalar for every row; FILE then holds points");
  scalar->type_name("PATH")->check(check_path);
  add_optional(app, "--point", command.point, "One point for every row; FILE then holds scalars")
      ->type_name("HEX")
      ->check(check_point)
      ->excludes(scalar);
}

CLI::Option* add_column(CLI::App& app, const char* flag, std::optional<std::string>& column,
                        const char* description) {
  const auto check = [](const std::string& text) {
    const bool is_void = text.find_first_not_of("0 ") == std::string::npos;
    return std::string(is_void ? "give a name, or a position from 1" : "");
  };
  return add_optional(app, flag, column, description)->type_name("NAME|N")->check(check);
}

/// For every command that reads rows from files.
void add_table_options(CLI::App& app, CurveCommand& command) {
  app.add_option("FILE", command.inputs, "Each with its own header. Standard input if absent or -")
      ->type_name("")
      ->check(check_path);
  add_column(app, "--keep-column", command.keep_column,
             "Copy this column before each result, as quoted CSV");
  const auto set_delimiter = [&command](const std::string& text) {
    command.delimiter = text.size() == 1 ? text[0] : '\t';
  };
  app.add_option_function<std::string>(
         "--delimiter", set_delimiter,
         "What separates columns. By default a comma, semicolon, tab, | or spaces")
      ->type_name("CHAR|tab")
      ->check(check_delimiter);
  CLI::Option* header = app.add_flag_callback(
      "--header", [&command] { command.has_header = true; },
      "Each file starts with a header, whatever it looks like");
  app.add_flag_callback(
         "--no-header", [&command] { command.has_header = false; },
         "No line is a header or a title")
      ->excludes(header);
  add_choice(app, "--on-invalid", command.on_invalid, {"stop", "mark"},
             "End the run at an invalid row, or print `invalid` for it");
}

/// For every command whose results are points.
void add_point_options(CLI::App& app, CurveCommand& command) {
  add_choice(app, "--format", command.options.format, {"compressed", "uncompressed", "xonly"},
             "How results are written");
  add_choice(app, "--output-format", command.output_format, {"hex", "bin"},
             "Lines of hex, or packed rows");
}

void add_file_options(CLI::App& app, CurveCommand& command) {
  CLI::Option* column = add_column(
      app, "--column", command.column,
      "The key's column. By default the one that the header names, or the only one that can be it");
  if (command.operation != Operation::pubkeys) {
    column->description("The column of a row's only operand, or else of its scalar");
    add_column(app, "--point-column", command.point_column,
               "The point's column. By default the one that the header names, or the first")
        ->excludes("--point");
    add_column(app, "--scalar-column", command.scalar_column, "The scalar's column")
        ->excludes("--scalar-file")
        ->excludes(column);
    add_named<ec::Format>(
        app, "--point-format", command.point_format, {"compressed", "uncompressed", "xonly"},
        "Of the points in a bin input. By default its first byte tells, unless they are x-only")
        ->excludes("--point");
  }
  add_choice(
      app, "--input-format", command.input_format, {"hex64", "hex", "dec", "bin"},
      "Scalars of exactly 64 hex digits, of up to 64, in decimal, or packed big-endian rows");
}

void add_run_options(CLI::App& app, CurveCommand& command) {
  ec::Options& options = command.options;
  app.add_option("-o,--output", command.output, "Write here, replacing the file only on success")
      ->type_name("OUT")
      ->check(check_path);
  app.add_option("--device", command.device,
                 "One, or several with commas between them. The default, auto, is whichever "
                 "finishes sooner")
      ->type_name("auto|cpu|cuda:N|cuda:all")
      ->check(check_devices);
  if (command.operation != Operation::multiply && command.operation != Operation::scan) {
    app.add_option("--window", options.table_options.window,
                   "In variable time: bits a table entry covers, 4 to 26. By default the fastest")
        ->type_name("BITS")
        ->check(CLI::Range(ec::kNarrowestWindow, ec::kWidestWindow).description(""));
  }
  const auto set_max_memory = [&options](const std::string& text) {
    const std::optional<std::int64_t> bytes = parse_size(text);
    if (!bytes) throw CLI::ValidationError("--max-memory", "'" + text + "' is not a size like 2GB");
    options.table_options.max_memory = *bytes;
  };
  app.add_option_function<std::string>("--max-memory", set_max_memory,
                                       "A cap on the table and scratch, such as 2GB or 512MiB")
      ->type_name("SIZE");
  add_choice(app, "--verify", options.verify, {"none", "sample", "all"},
             "Which results libsecp256k1 computes again");
  app.add_flag("--stats", command.stats, "Print each stage's time to standard error");
}

void add_curve_options(CLI::App& app, CurveCommand& command) {
  ec::Options& options = command.options;
  app.footer(kCurveNotes);
  if (command.operation != Operation::pubkeys) add_shared_operands(app, command);
  add_file_options(app, command);
  add_table_options(app, command);
  add_point_options(app, command);
  CLI::Option* constant_time =
      app.add_flag("--constant-time")->description("The default: safe for secret keys");
  app.add_flag_callback(
         "--variable-time", [&options] { options.constant_time = false; },
         "Faster, but only for scalars that are public")
      ->excludes(constant_time);
  add_run_options(app, command);
}

void add_derive_options(CLI::App& app, CurveCommand& command) {
  app.add_option("--xpub-file", command.inputs.front(),
                 "Holds the extended public key. - is standard input")
      ->type_name("PATH")
      ->check(check_path)
      ->required();
  app.add_option_function<std::string>(
         "--path", [&command](const std::string& text) { parse_path(text, command.job); },
         "Below that key, with an index or a range at each level, as in 0/0-199999")
      ->type_name("PATH")
      ->required();
  add_point_options(app, command);
  const auto set_taproot = [&command] {
    command.job.taproot = true;
    command.options.format = ec::Format::xonly;
  };
  app.add_flag_callback("--taproot", set_taproot, "Print BIP 86's x-only output keys instead")
      ->excludes("--format");
  add_run_options(app, command);
}

/// `columns` has a flag and a description for each that the job reads, in its order.
void add_job_options(CLI::App& app, CurveCommand& command,
                     const std::vector<std::pair<const char*, const char*>>& columns) {
  app.footer(kJobNotes);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    add_column(app, columns[i].first, command.job.columns.at(i), columns[i].second)->required();
  }
  add_table_options(app, command);
  if (command.operation == Operation::recover) add_point_options(app, command);
  add_run_options(app, command);
}

void add_verify_options(CLI::App& app, CurveCommand& command) {
  add_named<Scheme>(app, "--scheme", command.job.scheme, {"schnorr", "ecdsa"}, "BIP 340, or ECDSA")
      ->required();
  app.add_flag("--allow-high-s", command.options.allow_high_s,
               "ECDSA: accept an s above half the group order");
  add_job_options(
      app, command,
      {{"--key-column", "Public keys, of 66, 130 or 64 digits"},
       {"--message-column,--digest-column", "Messages in hex, or for ECDSA digests of 64 digits"},
       {"--signature-column", "Signatures of 128 digits: r and then s"}});
}

void add_scan_options(CLI::App& app, CurveCommand& command) {
  add_optional(app, "--scan-key-file", command.scalar_file, "Holds the private scan key, in hex")
      ->type_name("PATH")
      ->check(check_path)
      ->required();
  const auto check_full_point = [](const std::string& point) {
    const bool is_full = is_point(point) && digits_of(point).size() != kScalarDigits;
    return std::string(is_full ? "" : "give the public key, in 66 or 130 hex digits");
  };
  add_optional(app, "--spend-key", command.point, "The public spend key")
      ->type_name("HEX")
      ->check(check_full_point)
      ->required();
  app.add_option_function<std::string>(
         "--labels", [&command](const std::string& text) { parse_labels(text, command.job); },
         "Labels to look for, as in 1,5-9. Label 0, for change, always is")
      ->type_name("LIST");
  add_job_options(app, command,
                  {{"--tweak-column",
                    "Each transaction's tweak. Successive rows with one tweak are one transaction"},
                   {"--outputs-column,--output-column", "Any number of its x-only outputs"}});
}

void add_bench_options(CLI::App& app, BenchCommand& command) {
  std::vector<std::string> names;
  std::string list = "Benchmarks (+ runs with --all, and * only when named):";
  for (const bench::Benchmark& benchmark : bench::all_benchmarks()) {
    names.push_back(benchmark.name);
    const char* mark = std::array{"", " +", " *"}[static_cast<std::size_t>(benchmark.kind)];
    list += fmt::format("\n  {:<27} {}", benchmark.name + mark, benchmark.summary);
  }
  app.footer(list);
  app.add_option("NAME", command.names, "Benchmarks to run")
      ->type_name("")
      ->check(CLI::IsMember(names).description(""));
  app.add_option("--device", command.device, "The default, auto, is a GPU if there is one")
      ->type_name("auto|cpu|cuda:N")
      ->check(check_device);
  app.add_flag("--all", command.all, "Run the sweeps too")->excludes("NAME");
  app.add_option("--seed", command.draw.seed,
                 "shapes and plans: what to draw; by default a new seed")
      ->type_name("N");
  app.add_option("--cases", command.draw.cases,
                 "shapes and plans: how many to draw; by default 200")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000).description(""));
  app.add_flag("--power", command.power, "Read a GPU's power, temperature and clock in each case");
  app.add_flag("--json", command.json, "Print JSON instead of a table");
}

void add_tune_options(CLI::App& app, TuneCommand& command) {
  const std::vector<std::string> names = tune::operation_names();
  app.footer(
      "The results go to griffin/tuning.json in your cache folder, where every call reads "
      "them.\nGRIFFIN_TUNING names another file, or is off.");
  app.add_option("NAME", command.names, fmt::format("By default all of {}", fmt::join(names, ", ")))
      ->type_name("")
      ->check(CLI::IsMember(names).description(""));
  app.add_flag("--show", command.show, "Measure nothing, but say what would be used and why");
  app.add_option("--size", command.sizes,
                 "Your own size: ROWS, or ROWSxDEPTHxCOLUMNS for a dense layer. May be repeated")
      ->type_name("SIZE")
      ->allow_extra_args(false);
  const auto set_dtype = [&command](const std::string& name) {
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      if (name == to_string(dtype)) command.dtype = dtype;
    }
  };
  app.add_option_function<std::string>("--dtype", set_dtype,
                                       "The default is bfloat16 on a GPU, and float32 on the CPU")
      ->type_name("float32|float16|bfloat16")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16"}).description(""));
  app.add_option("--device", command.device, "By default each kind of GPU, and the CPU")
      ->type_name("auto|cpu|cuda:N|cuda:all")
      ->check(check_devices);
}

}  // namespace

std::optional<Command> parse_arguments(int argc, const char* const* argv) {
  CLI::App app("Batch secp256k1 arithmetic and transformer kernels, on CPUs and GPUs.", "griffin");
  app.set_version_flag("--version", "griffin " GRIFFIN_VERSION);
  app.require_subcommand(0, 1);

  std::optional<Command> chosen;
  const auto add = [&](const char* name, const char* summary, const auto& command) -> CLI::App& {
    return *app.add_subcommand(name, summary)->callback([&chosen, &command] { chosen = command; });
  };
  CurveCommand pubkeys{.operation = Operation::pubkeys};
  CurveCommand multiply{.operation = Operation::multiply};
  CurveCommand tweak{.operation = Operation::tweak};
  const ec::Options in_public{.constant_time = false};
  CurveCommand derive{.operation = Operation::derive, .options = in_public};
  CurveCommand verify{.operation = Operation::verify, .options = in_public};
  CurveCommand recover{.operation = Operation::recover, .options = in_public};
  CurveCommand scan{.operation = Operation::scan};
  BenchCommand bench;
  TuneCommand tune;
  const DevicesCommand devices;
  add_curve_options(add("pubkeys", "Print the public key k*G of each private key k", pubkeys),
                    pubkeys);
  add_curve_options(add("multiply", "Print k*P for each row P,k (point,scalar)", multiply),
                    multiply);
  add_curve_options(add("tweak", "Print P + k*G for each row P,k (point,scalar)", tweak), tweak);
  add_derive_options(add("derive", "Print the public children of an xpub (BIP 32)", derive),
                     derive);
  add_verify_options(
      add("verify", "Print valid or invalid for each signature; fail if any is invalid", verify),
      verify);
  add_job_options(
      add("recover", "Print the public key of each ECDSA signature", recover), recover,
      {{"--digest-column", "Digests of 64 digits"},
       {"--signature-column", "Signatures of 130 digits: r, s, and a recovery id from 00 to 03"}});
  add_scan_options(
      add("scan", "Print output,label,tweak for each silent payment to you (BIP 352)", scan), scan);
  add_bench_options(add("bench", "Time the kernels beside peers and hardware limits", bench),
                    bench);
  add_tune_options(add("tune", "Find the fastest settings for this machine", tune), tune);
  add("devices", "List the CPU and the GPUs", devices);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!chosen) throw UsageError("name a command, such as pubkeys, derive, verify or bench");
  if (const auto* curve = std::get_if<CurveCommand>(&*chosen)) check_together(*curve);
  return chosen;
}

}  // namespace griffin::cli
