#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "tests/support/process.h"

/// For tests of what a new process does. Unlike a forked child, it inherits no cache, no DEBUG level and no CUDA.
namespace onepass::testing {

/// Whether this process was started by `rerun`.
inline bool is_rerun() { return std::getenv("ONEPASS_RERUN") != nullptr; }

/// Runs the current test case in a new process with this one's environment, checks that it passes there, and returns
/// what it wrote to stderr.
inline std::string rerun() {
  const TemporaryFolder folder;
  const std::filesystem::path out = folder.path() / "stdout";
  const std::filesystem::path err = folder.path() / "stderr";
  std::string filter = std::string("--test-case=") + doctest::getContextOptions()->currentTest->m_name;
  std::ranges::replace(filter, ',', '?');
  const ScopedVariable marker("ONEPASS_RERUN", "1");
  const Child child([&] {
    dup2(creat(out.c_str(), 0600), STDOUT_FILENO);
    dup2(creat(err.c_str(), 0600), STDERR_FILENO);
    return execl("/proc/self/exe", "onepass_tests", filter.c_str(), nullptr);
  });
  const int result = child.result();
  const auto text_of = [](const std::filesystem::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
  };
  CHECK_MESSAGE(result == 0, text_of(out), text_of(err));
  return text_of(err);
}

}  // namespace onepass::testing
