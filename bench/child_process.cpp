#include "bench/child_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "core/fail.h"

namespace griffin::bench {

ChildProcess::ChildProcess(std::vector<std::string> command) : program_(command.front()) {
  // Unlike a pipe, a socket can be written to without SIGPIPE.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = core::Descriptor(ends[0]);
  const core::Descriptor theirs(ends[1]);

  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.number(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.number(), STDOUT_FILENO);
  if (posix_spawnp(&process_, arguments[0], &actions, nullptr, arguments.data(), environ) != 0) {
    process_ = 0;
  }
  posix_spawn_file_actions_destroy(&actions);
}

ChildProcess::~ChildProcess() {
  socket_ = core::Descriptor();
  if (process_ != 0) waitpid(process_, nullptr, 0);
}

std::optional<std::string> ChildProcess::read_line() {
  std::string line;
  for (char next = 0; recv(socket_.number(), &next, 1, 0) == 1; line += next) {
    if (next == '\n') return line;
  }
  return std::nullopt;
}

std::string ChildProcess::ask(std::string_view line) {
  const std::string text = std::string(line) + '\n';
  send(socket_.number(), text.data(), text.size(), MSG_NOSIGNAL);
  const std::optional<std::string> answer = read_line();
  if (!answer) core::fail("bench", "{} ended without an answer to '{}'", program_, line);
  return *answer;
}

}  // namespace griffin::bench
