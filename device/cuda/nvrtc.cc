#include "device/cuda/nvrtc.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <dlfcn.h>

#include <filesystem>
#include <mutex>
#include <vector>

#include "device/cuda.h"
#include "device/cuda/driver.h"
#include "uop/fail.h"

namespace onepass {
namespace cuda {
namespace {

namespace fs = std::filesystem;

struct AddedFolders {
  std::mutex mutex;
  std::vector<fs::path> folders;
};

AddedFolders& added_folders() {
  static auto* const instance = new AddedFolders;
  return *instance;
}

/// The first is empty, and stands for the loader's own path.
std::vector<fs::path> search_folders() {
  std::vector<fs::path> folders = {""};
  for (const char* toolkit : std::array<const char*, 3>{getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"}) {
    if (toolkit == nullptr || *toolkit == '\0') continue;
    folders.insert(folders.end(), {fs::path(toolkit) / "lib64", fs::path(toolkit) / "lib"});
  }
  AddedFolders& added = added_folders();
  const std::lock_guard lock(added.mutex);
  folders.insert(folders.end(), added.folders.begin(), added.folders.end());
  return folders;
}

void* open_library() {
  // A driver cannot load what a later major version has compiled.
  const int newest = driver_version() / 1000 == 12 ? 12 : 13;
  for (int major = newest; major >= 12; --major) {
    for (const fs::path& folder : search_folders()) {
      const fs::path path = folder / absl::StrCat("libnvrtc.so.", major);
      if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  fail("cuda: NVRTC (libnvrtc.so.", newest, ") was not found; install the CUDA ", newest,
       " toolkit and set CUDA_HOME to it, or for Python run `pip install nvidia-cuda-nvrtc",
       newest == 12 ? "-cu12`" : "`");
}

class Nvrtc {
 public:
  static const Nvrtc& instance() {
    static const auto* const nvrtc = new Nvrtc;
    return *nvrtc;
  }

  [[nodiscard]] std::string identity(int sm) const { return version_ + " " + absl::StrJoin(options(sm), " "); }

  std::string compile(const std::string& source, int sm, std::string* log) const {
    const std::vector<std::string> words = options(sm);
    std::vector<const char*> arguments(words.size());
    std::transform(words.begin(), words.end(), arguments.begin(), [](const std::string& w) { return w.c_str(); });
    if (log != nullptr) arguments.push_back("--ptxas-options=-v");

    Unit unit = nullptr;
    call("nvrtcCreateProgram", &unit, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
    const absl::Cleanup destroy = [&] { status_of("nvrtcDestroyProgram", &unit); };
    const int status = status_of("nvrtcCompileProgram", unit, static_cast<int>(arguments.size()), arguments.data());
    std::string messages = fetch(unit, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
    std::erase(messages, '\0');
    if (status != 0) fail("cuda: ", version_, " failed on a kernel (error ", status, "):\n", messages);
    if (log != nullptr) *log = messages;
    return fetch(unit, "nvrtcGetCUBINSize", "nvrtcGetCUBIN");
  }

 private:
  using Unit = struct OpaqueProgram*;

  Nvrtc() : library_(open_library()) {
    call("nvrtcVersion", &major_, &minor_);
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    architectures_.resize(count);
    call("nvrtcGetSupportedArchs", architectures_.data());

    // NVRTC opens its builtins by bare name, which finds those in its own folder only if they are already loaded.
    Dl_info info = {};
    dladdr(dlsym(library_, "nvrtcVersion"), &info);
    const fs::path path = info.dli_fname;
    const fs::path builtins = path.parent_path() / absl::StrCat("libnvrtc-builtins.so.", major_, ".", minor_);
    dlopen(builtins.c_str(), RTLD_NOW | RTLD_LOCAL);

    std::error_code ignored;  // The file's size stands in for the patch level, which NVRTC does not tell.
    version_ = absl::StrCat("NVRTC ", major_, ".", minor_, " (", fs::file_size(path, ignored), " bytes)");
  }

  /// Every function of NVRTC takes integers and pointers, and returns 0 for success.
  template <class... Arguments>
  int status_of(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function != nullptr ? function(arguments...) : -1;
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int status = status_of(name, arguments...); status != 0) fail("cuda: ", name, " gave error ", status);
  }

  std::string fetch(Unit unit, const char* get_size, const char* get_bytes) const {
    size_t size = 0;
    call(get_size, unit, &size);
    std::string bytes(size, '\0');
    call(get_bytes, unit, bytes.data());
    return bytes;
  }

  [[nodiscard]] std::vector<std::string> options(int sm) const {
    int target = 0;  // A CUBIN also runs on the later minor versions of its architecture.
    for (const int known : architectures_) {
      if (known / 10 == sm / 10 && known <= sm) target = std::max(target, known);
    }
    if (target == 0) fail("cuda: ", version_, " cannot compile for sm_", sm, "; install a CUDA toolkit that can");
    std::vector<std::string> words = {absl::StrCat("--gpu-architecture=sm_", target), "--fmad=false"};
    const std::pair version(major_, minor_);
    if (version >= std::pair(12, 4)) words.emplace_back("--minimal");
    // onepass has its own cache, and NVRTC's would initialise CUDA.
    if (version >= std::pair(12, 9)) words.emplace_back("--no-cache");
    return words;
  }

  void* library_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;
  std::string version_;
};

}  // namespace

bool nvrtc_available() {
  try {
    Nvrtc::instance();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string compile_cubin(const std::string& source, int sm, std::string* log) {
  return Nvrtc::instance().compile(source, sm, log);
}

std::string nvrtc_identity(int sm) { return Nvrtc::instance().identity(sm); }

}  // namespace cuda

void add_nvrtc_folder(const std::string& folder) {
  cuda::AddedFolders& added = cuda::added_folders();
  const std::lock_guard lock(added.mutex);
  added.folders.emplace_back(folder);
}

}  // namespace onepass
