#pragma once

#include <string>
#include <vector>

namespace onepass::cpu {

/// The lines of /proc/cpuinfo that decide what -march=native means, on x86 and on Arm.
const std::string& cpu_features();

/// The system's C compiler, set to build shared libraries for this very CPU.
class CCompiler {
 public:
  /// `command` is a program, or a program and arguments such as "ccache gcc". Throws if it does not run.
  explicit CCompiler(const std::string& command);
  /// $CC, or else cc.
  static const CCompiler& system();

  /// The command, its version, its options and the CPU's features.
  [[nodiscard]] const std::string& identity() const { return identity_; }
  /// The bytes of the library.
  [[nodiscard]] std::string compile(const std::string& source) const;

 private:
  std::vector<std::string> command_;
  std::string identity_;
};

/// A shared library, loaded from its bytes without touching a disk.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& bytes);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  /// Throws if there is none.
  [[nodiscard]] void* symbol(const std::string& name) const;

 private:
  void* handle_;
};

}  // namespace onepass::cpu
