/// Running the real program, which lies beside the tests.
#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <string>
#include <vector>

namespace griffin::test {

struct Outcome {
  int status = 0;  ///< As a shell gives it: 128 plus the number of a signal.
  std::string out;
  std::string err;

  friend bool operator==(const Outcome&, const Outcome&) = default;
  friend std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);
};

/// Succeeded with this output, and nothing on standard error.
testing::Matcher<Outcome> prints(const std::string& out);

/// Ended with `status` and a message that holds `message`, having printed `out`.
testing::Matcher<Outcome> stops_with(const std::string& message, const std::string& out = "",
                                     int status = 1);

/// A temporary folder to run commands in.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  /// Runs a bash command line in which `griffin` is the program. A pipeline fails if any part does.
  [[nodiscard]] Outcome run(const std::string& command, const std::string& input = "") const;

  void write(const std::string& name, const std::string& contents) const;
  [[nodiscard]] std::string read(const std::string& name) const;

 private:
  std::string root_;
};

/// What goes before a command, for MPI to start that many.
std::string launch_ranks(int ranks);

/// Each line followed by `ending`.
std::string join(const std::vector<std::string>& lines, const std::string& ending = "\n");

}  // namespace griffin::test
