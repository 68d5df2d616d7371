#include <fcntl.h>

#include <csignal>
#include <cstdio>

#include "cli/arguments.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "core/atomic_file.h"

namespace griffin::cli {
namespace {

/// A file would take a closed stream's descriptor, and get what is meant for the stream.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) != -1) continue;
    // Messages may be dropped, but rows may not. A bare path can be neither read nor written, and
    // unlike /dev/null a folder can't be reopened as /dev/stdin or /dev/stdout either.
    const int lowest_free =
        stream == STDERR_FILENO ? open("/dev/null", O_WRONLY) : open("/", O_PATH);
    if (lowest_free != stream) core::fail_from_errno("a closed standard stream", "replace");
  }
}

int run_program(int argc, const char* const* argv) {
  try {
    occupy_closed_streams();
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
