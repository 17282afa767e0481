#include "device/cpu/c_compiler.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "device/files.h"
#include "uop/fail.h"

namespace onepass::cpu {
namespace {

namespace fs = std::filesystem;

constexpr std::array kOptions = {"-O2",
                                 "-march=native",
                                 "-ffp-contract=off",
                                 "-fno-math-errno",
                                 "-fno-trapping-math",
                                 "-fopenmp-simd",
                                 "-shared",
                                 "-fPIC",
                                 "-nostdlib",
                                 "-pipe"};

/// A file that exists only in memory.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("onepass", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail("cpu: cannot create a file in memory: ", std::strerror(errno));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// A path that no other file has while this one is open or mapped. dlopen takes a path that it has seen for the
  /// library that it loaded then, and descriptors are reused, so the inode is spelled into it with steps that lead
  /// nowhere. A counter would not do: the process may hold several copies of onepass.
  [[nodiscard]] std::string unique_path() const {
    struct stat status = {};
    fstat(descriptor_, &status);
    std::error_code ignored;
    // Not "self", which a debugger would take to mean itself.
    std::string path = absl::StrCat("/proc/", fs::read_symlink("/proc/self", ignored).string(), "/fd/");
    for (uint64_t bits = status.st_ino; bits != 0; bits /= 2) path += bits % 2 == 0 ? "./" : "//";
    return absl::StrCat(path, descriptor_);
  }

 private:
  int descriptor_;
};

/// A new private folder: a temporary one, or one in shared memory if that disk is full or read-only.
fs::path make_scratch_folder() {
  std::error_code ignored;
  for (const fs::path& parent : {fs::temp_directory_path(ignored), fs::path("/dev/shm")}) {
    std::string name = parent / "onepass-XXXXXX";
    if (!parent.empty() && mkdtemp(name.data()) != nullptr) return fs::absolute(name);
  }
  fail("cpu: cannot create a folder for the C compiler: ", std::strerror(errno), "; set TMPDIR to a writable folder");
}

struct Outcome {
  bool succeeded;
  std::string output;
};

/// Runs a program to its end. `setting`, if any, is a NAME=value for its environment.
Outcome run(std::vector<std::string> command, std::string setting = "") {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::vector<char*> environment;
  if (!setting.empty()) environment.push_back(setting.data());
  for (char** variable = environ; *variable != nullptr; ++variable) environment.push_back(*variable);
  environment.push_back(nullptr);

  const MemoryFile log;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return {false, std::strerror(error)};

  int status = 0;  // Stays 0 in a host that ignores SIGCHLD, where waitpid waits but has nothing to report.
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return {status == 0, read_file(log.unique_path())};
}

}  // namespace

const std::string& cpu_features() {
  static const auto* const features = [] {
    auto* lines = new std::string;
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line) && !line.empty();) {
      for (const char* key : {"model", "flags", "Features", "CPU part"}) {
        if (absl::StartsWith(line, key)) absl::StrAppend(lines, line, "\n");
      }
    }
    return lines;
  }();
  return *features;
}

CCompiler::CCompiler(const std::string& command) : command_(absl::StrSplit(command, ' ', absl::SkipEmpty())) {
  if (command_.empty() || access(command.c_str(), X_OK) == 0) command_ = {command};  // A path may hold spaces.
  std::vector<std::string> query = command_;
  query.emplace_back("--version");
  const Outcome version = run(query);
  if (!version.succeeded) {
    fail("cpu: cannot run the C compiler '", command, "' (", version.output,
         "); install one, for example with `apt install gcc`, or set CC to its path");
  }
  identity_ = absl::StrCat(command, " ", absl::StrJoin(kOptions, " "), "\n", version.output, cpu_features());
}

const CCompiler& CCompiler::system() {
  static const auto* const instance = [] {
    const char* command = std::getenv("CC");
    return new CCompiler(command != nullptr && *command != '\0' ? command : "cc");
  }();
  return *instance;
}

std::string CCompiler::compile(const std::string& source) const {
  const fs::path folder = make_scratch_folder();
  const absl::Cleanup remove_folder = [&] {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  };
  const fs::path input = folder / "kernel.c";
  const fs::path output = folder / "kernel.so";
  if (!write_file(input, source)) fail("cpu: cannot write ", input.string(), "; set TMPDIR to a folder with room");

  std::vector<std::string> command = command_;
  command.insert(command.end(), kOptions.begin(), kOptions.end());
  command.insert(command.end(), {input, "-o", output, "-lm"});
  const Outcome outcome = run(command, "TMPDIR=" + folder.string());
  std::string library = read_file(output);
  if (!outcome.succeeded || library.empty()) fail("cpu: ", command[0], " failed on a kernel:\n", outcome.output);
  return library;
}

SharedLibrary::SharedLibrary(const std::string& bytes) {
  const MemoryFile file;
  const std::string path = file.unique_path();
  if (!write_file(path, bytes)) fail("cpu: cannot write a kernel to ", path, "; /proc must be mounted");
  handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) fail("cpu: cannot load a kernel: ", dlerror());
}

SharedLibrary::~SharedLibrary() { dlclose(handle_); }

void* SharedLibrary::symbol(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (address == nullptr) fail("cpu: the compiled kernel has no function '", name, "'");
  return address;
}

}  // namespace onepass::cpu
