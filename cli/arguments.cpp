// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "bench/registry.h"
#include "cli/size.h"
#include "ec/math/windows.h"

namespace griffin::cli {
namespace {

constexpr const char* kCurveNotes =
    R"(Values are hex at full width, with or without 0x: 64 digits for a key or scalar, and 66, 130 or
64 for a compressed, uncompressed or x-only point. Blank lines and # comments are skipped. Any
other line stops the run with exit status 1.

Secret keys: by default the arithmetic is variable-time. How long it takes and which memory it
reads depend on the keys, so another user, program or virtual machine on the same CPU or GPU may
be able to recover them. For keys that guard anything of value, use --constant-time.)";

/// An option whose value is one of the `names` of an enumeration, given in its order.
template <class Enum>
void add_choice(CLI::App& app, const std::string& flag, Enum& choice,
                const std::vector<std::string>& names, const std::string& description) {
  const auto choose = [&choice, names](const std::string& name) {
    choice = static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  const std::string& preset = names[static_cast<std::size_t>(choice)];
  app.add_option_function<std::string>(flag, choose, description + ". The default is " + preset)
      ->type_name(fmt::to_string(fmt::join(names, "|")))
      ->check(CLI::IsMember(names).description(""));
}

CLI::Option* add_optional(CLI::App& app, const std::string& flag, std::optional<std::string>& value,
                          const std::string& description) {
  const auto store = [&value](const std::string& given) { value = given; };
  return app.add_option_function<std::string>(flag, store, description);
}

void add_device(CLI::App& app, std::string& device, const std::string& meaning_of_auto) {
  app.add_option("--device", device, "The default, auto, is " + meaning_of_auto)
      ->type_name("auto|cpu|cuda:N");
}

void add_shared_operands(CLI::App& app, CurveCommand& command) {
  CLI::Option* scalar = add_optional(app, "--scalar-file", command.scalar_file,
                                     "One scalar for every row; FILE then holds points");
  scalar->type_name("PATH");
  add_optional(app, "--point", command.point, "One point for every row; FILE then holds scalars")
      ->type_name("HEX")
      ->excludes(scalar);
}

void add_curve_options(CLI::App& app, CurveCommand& command) {
  ec::Options& options = command.options;
  app.footer(kCurveNotes);
  app.add_option("FILE", command.input, "The input. Standard input if absent or -")->type_name("");
  app.add_option("-o,--output", command.output, "Write here, replacing the file only on success")
      ->type_name("OUT");
  if (command.operation != Operation::pubkeys) add_shared_operands(app, command);
  add_choice(app, "--format", options.format, {"compressed", "uncompressed", "xonly"},
             "How results are written");
  add_device(app, command.device, "whichever finishes sooner");
  CLI::Option* constant_time = app.add_flag("--constant-time", options.constant_time,
                                            "Use libsecp256k1 on the CPU: slower, for secret keys");
  if (command.operation != Operation::multiply) {
    app.add_option("--window", options.table_options.window,
                   "Bits a table entry covers, 4 to 26. By default the fastest")
        ->type_name("BITS")
        ->check(CLI::Range(ec::kNarrowestWindow, ec::kWidestWindow).description(""))
        ->excludes(constant_time);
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

void add_bench_options(CLI::App& app, BenchCommand& command) {
  std::vector<std::string> names;
  std::string list = "Benchmarks (* runs only when named):";
  for (const bench::Benchmark& benchmark : bench::all_benchmarks()) {
    names.push_back(benchmark.name);
    list += fmt::format("\n  {:<27} {}", benchmark.name + (benchmark.by_default ? "" : " *"),
                        benchmark.summary);
  }
  app.footer(list);
  app.add_option("NAME", command.names, "Benchmarks to run")
      ->type_name("")
      ->check(CLI::IsMember(names).description(""));
  add_device(app, command.device, "a GPU if there is one");
  app.add_flag("--json", command.json, "Print JSON instead of a table");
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
  BenchCommand bench;
  const DevicesCommand devices;
  add_curve_options(add("pubkeys", "Print the public key k*G of each private key k", pubkeys),
                    pubkeys);
  add_curve_options(add("multiply", "Print k*P for each row P,k (point,scalar)", multiply),
                    multiply);
  add_curve_options(add("tweak", "Print P + k*G for each row P,k (point,scalar)", tweak), tweak);
  add_bench_options(add("bench", "Time the kernels beside peers and hardware limits", bench),
                    bench);
  add("devices", "List the CPU and the GPUs", devices);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!chosen) throw UsageError("name a command: pubkeys, multiply, tweak, bench or devices");
  return chosen;
}

}  // namespace griffin::cli
