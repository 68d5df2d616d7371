#include "program.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace griffin::test {

namespace fs = std::filesystem;

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  constexpr std::size_t kMostShown = 1000;
  return stream << "status " << outcome.status << "\nout (" << outcome.out.size()
                << " bytes): " << outcome.out.substr(0, kMostShown) << "\nerr: " << outcome.err;
}

testing::Matcher<Outcome> prints(const std::string& out) { return Outcome{0, out, ""}; }

testing::Matcher<Outcome> stops_with(const std::string& message, const std::string& out,
                                     int status) {
  using testing::Not;
  const auto shows_no_key = Not(testing::ContainsRegex("[0-9a-fA-F]{16}"));
  return testing::FieldsAre(status, out, testing::AllOf(testing::HasSubstr(message), shows_no_key));
}

Folder::Folder() : root_(fs::temp_directory_path() / "griffin-test-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
  fs::create_directory(root_ + "/work");
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

Outcome Folder::run(const std::string& command, const std::string& input) const {
  write("../command", command);
  write("../in", input);
  const std::string programs = fs::read_symlink("/proc/self/exe").parent_path();
  // Three threads, so that input is split unevenly whatever the machine.
  const std::string line = fmt::format(
      "cd '{}/work' && PATH='{}':$PATH OMP_NUM_THREADS=3 GRIFFIN_LOG= "
      "timeout 120 bash -o pipefail ../command <../in >../out 2>../err",
      root_, programs);
  const int status = std::system(line.c_str());
  return {WEXITSTATUS(status), read("../out"), read("../err")};
}

void Folder::write(const std::string& name, const std::string& contents) const {
  std::ofstream(root_ + "/work/" + name) << contents;
}

std::string Folder::read(const std::string& name) const {
  std::ostringstream contents;
  contents << std::ifstream(root_ + "/work/" + name).rdbuf();
  return contents.str();
}

// The variables let Open MPI run as root and with more ranks than cores, and keep it quiet.
std::string launch_ranks(int ranks) {
  return "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
         "OMPI_MCA_rmaps_base_oversubscribe=1 "
         "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_orte_execute_quiet=1 "
         "OMP_NUM_THREADS=1 mpirun -n " +
         std::to_string(ranks) + " ";
}

std::string join(const std::vector<std::string>& lines, const std::string& ending) {
  std::string text;
  for (const std::string& line : lines) text += line + ending;
  return text;
}

}  // namespace griffin::test
