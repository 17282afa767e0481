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

  [[nodiscard]] std::pair<int, int> version() const { return {major_, minor_}; }

  std::string compile(const std::string& source, int sm, std::string* log) const {
    const std::vector<std::string> words = options(sm);
    std::vector<const char*> arguments(words.size());
    std::transform(words.begin(), words.end(), arguments.begin(), [](const std::string& w) { return w.c_str(); });
    if (log != nullptr) arguments.push_back("--ptxas-options=-v");

    NvrtcProgram program = nullptr;
    require(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr), "start on a kernel");
    const absl::Cleanup destroy = [&] { nvrtcDestroyProgram(&program); };
    const int status = nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data());
    std::string messages = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    std::erase(messages, '\0');
    if (status != 0) fail("cuda: ", version_, " failed on a kernel (error ", status, "):\n", messages);
    if (log != nullptr) *log = messages;
    return fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
  }

 private:
  Nvrtc() {
    require(nvrtcVersion(&major_, &minor_), "tell its version");
    int count = 0;
    require(nvrtcGetNumSupportedArchs(&count), "list its architectures");
    architectures_.resize(count);
    require(nvrtcGetSupportedArchs(architectures_.data()), "list its architectures");

    // NVRTC opens its builtins by bare name, which finds those in its own folder only if they are already loaded.
    Dl_info info = {};
    dladdr(symbol("nvrtcVersion"), &info);
    const fs::path path = info.dli_fname;
    const fs::path builtins = path.parent_path() / absl::StrCat("libnvrtc-builtins.so.", major_, ".", minor_);
    dlopen(builtins.c_str(), RTLD_NOW | RTLD_LOCAL);

    std::error_code ignored;  // The file's size stands in for the patch level, which NVRTC does not tell.
    version_ = absl::StrCat("NVRTC ", major_, ".", minor_, " (", fs::file_size(path, ignored), " bytes)");
  }

  [[nodiscard]] void* symbol(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) fail("cuda: NVRTC has no ", name, "; install the CUDA toolkit again");
    return address;
  }

  static void require(int status, const char* action) {
    if (status != 0) fail("cuda: NVRTC cannot ", action, " (error ", status, ")");
  }

  static std::string fetch(NvrtcProgram program, int (*get_size)(NvrtcProgram, size_t*),
                           int (*get_bytes)(NvrtcProgram, char*)) {
    size_t size = 0;
    require(get_size(program, &size), "give its output");
    std::string bytes(size, '\0');
    require(get_bytes(program, bytes.data()), "give its output");
    return bytes;
  }

  [[nodiscard]] std::vector<std::string> options(int sm) const {
    int target = 0;  // A CUBIN also runs on the later minor versions of its architecture.
    for (const int known : architectures_) {
      if (known / 10 == sm / 10 && known <= sm) target = std::max(target, known);
    }
    if (target == 0) fail("cuda: ", version_, " cannot compile for sm_", sm, "; install a CUDA toolkit that can");
    // wgmma belongs to sm_90a, which runs on sm_90 alone.
    std::vector<std::string> words = {absl::StrCat("--gpu-architecture=sm_", target, sm == 90 ? "a" : ""),
                                      "--fmad=false"};
    if (version() >= std::pair(12, 4)) words.emplace_back("--minimal");
    // onepass has its own cache, and NVRTC's would initialise CUDA.
    if (version() >= std::pair(12, 9)) words.emplace_back("--no-cache");
    return words;
  }

  void* library_ = open_library();
#define ONEPASS_RESOLVE(name, ...) int (*name)(__VA_ARGS__) = reinterpret_cast<int (*)(__VA_ARGS__)>(symbol(#name));
  ONEPASS_NVRTC_FUNCTIONS(ONEPASS_RESOLVE)
#undef ONEPASS_RESOLVE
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

bool nvrtc_predates(int major, int minor) {
  return nvrtc_available() && Nvrtc::instance().version() < std::pair(major, minor);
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
