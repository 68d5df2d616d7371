#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/descriptor.h"

namespace griffin::bench {

/// A peer in another program, which answers lines on its standard input and output.
class ChildProcess {
 public:
  /// The program is looked for on the path. If it does not start, it never answers.
  explicit ChildProcess(std::vector<std::string> command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// Ends its input, and waits for it.
  ~ChildProcess();

  /// Without its newline, or nothing once the program has ended.
  std::optional<std::string> read_line();

  /// Throws if the program ends without an answer.
  std::string ask(std::string_view line);

 private:
  std::string program_;
  core::Descriptor socket_;
  pid_t process_ = 0;
};

}  // namespace griffin::bench
