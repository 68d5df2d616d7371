#include <csignal>
#include <cstdio>

#include "cli/arguments.h"
#include "cli/messages.h"
#include "cli/output.h"

namespace griffin::cli {
namespace {

int run_program(int argc, const char* const* argv) {
  try {
    const std::optional<Command> command = parse_arguments(argc, argv);
    if (!command) return kSuccess;
    // These now fail a write instead of ending the process, so that secrets are wiped first.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    return std::visit([](const auto& chosen) { return run(chosen); }, *command);
  } catch (const UsageError& error) {
    print_message(error.what());
    std::fputs("Add --help to see the usage.\n", stderr);
    return kBadUsage;
  } catch (const ClosedPipe&) {
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);  // The quiet end that shells expect.
    return kFailure;
  } catch (const std::exception& error) {
    print_message(error.what());
    return kFailure;
  }
}

}  // namespace
}  // namespace griffin::cli

int main(int argc, char** argv) { return griffin::cli::run_program(argc, argv); }
