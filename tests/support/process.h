#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace onepass::testing {

/// A forked child that runs `body` and exits with its result.
class Child {
 public:
  static constexpr int kThrew = 100;
  static constexpr int kKilled = -1;  ///< It crashed or hung.

  explicit Child(const std::function<int()>& body) : id_(fork()) {
    if (id_ != 0) return;
    alarm(120);
    try {
      _exit(body());
    } catch (...) {
      _exit(kThrew);
    }
  }

  [[nodiscard]] int result() const {
    int status = 0;
    return id_ > 0 && waitpid(id_, &status, 0) == id_ && WIFEXITED(status) ? WEXITSTATUS(status) : kKilled;
  }

 private:
  pid_t id_;
};

/// Sets an environment variable, or with null unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(old_ ? old_->c_str() : nullptr); }

 private:
  void set(const char* value) const { value != nullptr ? setenv(name_, value, 1) : unsetenv(name_); }

  const char* name_;
  std::optional<std::string> old_;
};

/// An empty folder with a name that would trip a shell.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "onepass 'test' \"$x\" XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace onepass::testing
