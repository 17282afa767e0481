// Loads and unloads the two builds of plugin.cc, whose paths are its arguments.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <thread>

namespace {

void require(bool condition, const char* what) {
  if (condition) return;
  std::printf("two plugins: WRONG: %s\n", what);
  std::exit(1);
}

class Plugin {
 public:
  Plugin(const char* path, int scope) : handle_(dlopen(path, RTLD_NOW | scope)) { require(handle_ != nullptr, path); }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { dlclose(handle_); }

  /// The thread ends, since a library stays loaded while a thread has its `thread_local`s.
  void expect(int size, float expected, const char* what) const {
    const auto compute = reinterpret_cast<float (*)(int)>(dlsym(handle_, "compute"));
    std::thread([&] { require(compute(size) == expected, what); }).join();
  }

 private:
  void* handle_;
};

}  // namespace

int main(int count, char** arguments) {
  require(count == 3, "it needs two paths");
  const char* add = arguments[1];
  const char* multiply = arguments[2];
  // The last size starts worker threads, which outlive the call.
  for (const int size : {1, 1 << 20}) {
    for (const int scope : {RTLD_LOCAL, RTLD_GLOBAL}) {
      Plugin(add, scope).expect(size, 6, "alone");
      const Plugin product(multiply, scope);
      product.expect(size, 9, "after the other was unloaded");
      Plugin(add, scope).expect(size, 6, "beside the other");
      product.expect(size, 9, "after the other was unloaded again");
    }
    if (size == 1) require(dlopen(add, RTLD_NOW | RTLD_NOLOAD) == nullptr, "it was not unloaded");
    // An unloaded plugin must leave no handlers for `fork` behind.
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0, "a child has crashed");
  }
  std::printf("two plugins: right\n");
}
