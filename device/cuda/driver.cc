#include "device/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include "uop/fail.h"

namespace onepass::cuda {
namespace {

constexpr const char* kInstall = "install an NVIDIA driver for CUDA 12 or later (version 525 or newer)";
constexpr const char* kUseSpawn = "a child cannot use CUDA after fork; start it with spawn instead";

bool is_forked_child = false;

/// Null without a driver.
void* library_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

std::string describe(const Driver& cu, Result result) {
  const char* text = nullptr;
  cu.cuGetErrorString(result, &text);
  return absl::StrCat(text != nullptr ? text : "unknown error", " (error ", static_cast<int>(result), ")");
}

Driver start() {
  Driver cu;
#define ONEPASS_RESOLVE(name, version, ...) \
  cu.name = reinterpret_cast<decltype(cu.name)>(driver_function(#name, version));
#define ONEPASS_RESOLVE_IF_KNOWN(name, version, ...) \
  if (driver_version() >= (version)) ONEPASS_RESOLVE(name, version)
  ONEPASS_DRIVER_FUNCTIONS(ONEPASS_RESOLVE)
  ONEPASS_OPTIONAL_DRIVER_FUNCTIONS(ONEPASS_RESOLVE_IF_KNOWN)
#undef ONEPASS_RESOLVE_IF_KNOWN
#undef ONEPASS_RESOLVE
  const Result result = cu.cuInit(0);
  if (result != Result::Success) {
    fail("cuda: cannot start the driver: ", describe(cu, result), "; ",
         result == Result::NotInitialized ? kUseSpawn : "check that nvidia-smi lists a GPU, and CUDA_VISIBLE_DEVICES");
  }
  pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  return cu;
}

const char* advice_on(Result result) {
  const int code = static_cast<int>(result);
  if (code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719)) {
    return "; some earlier kernel of this process may be the cause, and CUDA stays unusable until it restarts";
  }
  if (code >= 900 && code <= 908) return "; to capture onepass's work, name the stream with a StreamGuard";
  return "";
}

}  // namespace

void* driver_function(const char* name, int version) {
  // dlsym would give the oldest signature of every other function.
  using GetProcAddress = Result (*)(const char*, void**, int, uint64_t, int*);
  const auto get_proc_address = reinterpret_cast<GetProcAddress>(library_symbol("cuGetProcAddress_v2"));
  if (driver_version() == 0) fail("cuda: no usable libcuda.so.1 was found; ", kInstall);
  constexpr uint64_t kNullIsTheLegacyStream = 1;
  void* function = nullptr;
  if (get_proc_address != nullptr) get_proc_address(name, &function, version, kNullIsTheLegacyStream, nullptr);
  if (function == nullptr) fail("cuda: the driver is too old to provide ", name, "; ", kInstall);
  return function;
}

int driver_version() {
  const auto get_version = reinterpret_cast<Result (*)(int*)>(library_symbol("cuDriverGetVersion"));
  int version = 0;
  return get_version != nullptr && get_version(&version) == Result::Success ? version : 0;
}

bool forked() { return is_forked_child; }

const Driver& driver() {
  if (forked()) fail("cuda: ", kUseSpawn);
  static const Driver instance = start();
  return instance;
}

void report(Result result, const char* action) {
  fail("cuda: cannot ", action, ": ", describe(driver(), result), advice_on(result));
}

ContextScope::ContextScope(Context context) {
  const Driver& cu = driver();
  Context current = nullptr;
  check(cu.cuCtxGetCurrent(&current), "find the current context");
  if (current == context) return;
  check(cu.cuCtxPushCurrent(context), "enter the device's context");
  pushed_ = &cu;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_ != nullptr) pushed_->cuCtxPopCurrent(&popped);
}

StreamHandle create_stream() {
  StreamHandle stream = nullptr;
  check(driver().cuStreamCreate(&stream, kStreamNonBlocking), "create a stream");
  return stream;
}

void finish(StreamHandle stream) {
  const BesideCapture beside;
  check(driver().cuStreamSynchronize(stream), "finish the queued work");
}

}  // namespace onepass::cuda
