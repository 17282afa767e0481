#include "engine/kernel_cache.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <mutex>

#include "device/lru.h"
#include "engine/disk_cache.h"
#include "uop/digest.h"
#include "uop/fail.h"

namespace onepass::engine {
namespace {

std::atomic<int64_t> compiles = 0;
std::atomic<double> seconds_compiling = 0;

/// The place of one kernel. Whoever finds it empty fills it, holding its mutex so that the others wait.
struct Slot {
  std::mutex mutex;
  std::shared_ptr<Executable> kernel;
};

/// The slots that were asked for most recently.
class Slots {
 public:
  static Slots& instance() {
    static Slots* const slots = [] {
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { instance().resume_in_child(); });
      return new Slots;  // Never destroyed: unloading a kernel may need a driver that is gone by then.
    }();
    return *slots;
  }

  std::shared_ptr<Slot> find(const Runtime& runtime, const Digest& digest) {
    std::optional<std::shared_ptr<Slot>> evicted;  // Unloaded once the lock is free.
    const std::lock_guard lock(mutex_);
    if (const std::shared_ptr<Slot>* found = slots_.find({&runtime, digest})) return *found;
    auto slot = std::make_shared<Slot>();
    evicted = slots_.insert({&runtime, digest}, slot);
    return slot;
  }

 private:
  /// A slot that another thread held at the fork would stay locked for ever.
  void resume_in_child() {
    while (slots_.take_if([](const std::shared_ptr<Slot>& slot) { return slot.use_count() > 1; })) continue;
    mutex_.unlock();
  }

  std::mutex mutex_;
  Lru<std::pair<const Runtime*, Digest>, std::shared_ptr<Slot>> slots_{kMostKernelsInMemory};
};

std::string binary_key(const std::string& toolchain, const std::string& source) { return toolchain + '\0' + source; }

/// The disk lists the toolchains that have compiled for a target, for a machine that has none to ask.
std::string toolchains_key(Runtime& runtime) { return "toolchains\n" + runtime.target(); }

std::vector<std::string> toolchains_for(Runtime& runtime) {
  return absl::StrSplit(load_entry(toolchains_key(runtime)).value_or(""), '\0', absl::SkipEmpty());
}

void list_toolchain(Runtime& runtime, const std::string& toolchain) {
  constexpr size_t kMostToolchains = 8;
  if (runtime.target().empty()) return;
  std::vector<std::string> listed = toolchains_for(runtime);
  if (std::ranges::count(listed, toolchain) > 0) return;
  listed.insert(listed.begin(), toolchain);
  listed.resize(std::min(listed.size(), kMostToolchains));
  store_entry(toolchains_key(runtime), absl::StrJoin(listed, std::string(1, '\0')));
}

std::string shipped_binary(Runtime& runtime, const std::string& source, const Error& no_compiler) {
  const std::vector<std::string> toolchains = toolchains_for(runtime);
  for (const std::string& toolchain : toolchains) {
    if (std::optional<std::string> stored = load_entry(binary_key(toolchain, source))) return *std::move(stored);
  }
  fail(no_compiler.what(), ". Without a compiler each kernel must be in the cache, but '", cache_folder().string(),
       "' ",
       toolchains.empty() ? "has none for this kind of machine that only you or root can write to"
                          : "lacks one that this call needs",
       "; fill it by running the same program, with the same shapes, on a like machine that has the compiler");
}

}  // namespace

std::string find_binary(Runtime& runtime, const std::string& source) {
  std::string toolchain;
  try {
    toolchain = runtime.toolchain();
  } catch (const Error& no_compiler) {
    return shipped_binary(runtime, source, no_compiler);
  }
  list_toolchain(runtime, toolchain);
  const bool persistent = !toolchain.empty();
  const std::string key = binary_key(toolchain, source);
  if (std::optional<std::string> stored = persistent ? load_entry(key) : std::nullopt) return *std::move(stored);
  const auto start = std::chrono::steady_clock::now();
  std::string binary = runtime.compile(source);
  seconds_compiling += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  ++compiles;
  if (persistent) store_entry(key, binary);
  return binary;
}

std::shared_ptr<Executable> find_kernel(Runtime& runtime, const Program& program, const std::string& source) {
  const std::shared_ptr<Slot> slot = Slots::instance().find(runtime, Digest::of(source));
  const std::lock_guard lock(slot->mutex);
  if (slot->kernel == nullptr) slot->kernel = runtime.load(program, find_binary(runtime, source));
  return slot->kernel;
}

int64_t compile_count() { return compiles; }
double compile_seconds() { return seconds_compiling; }

}  // namespace onepass::engine
