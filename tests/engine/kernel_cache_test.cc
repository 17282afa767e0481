#include "engine/kernel_cache.h"

#include <absl/strings/str_cat.h>
#include <doctest/doctest.h>
#include <sys/resource.h>

#include <condition_variable>
#include <csignal>
#include <thread>

#include "device/files.h"
#include "engine/disk_cache.h"
#include "tests/support/process.h"
#include "uop/error.h"

namespace onepass::engine {
namespace {

namespace fs = std::filesystem;
using testing::Child;
using testing::ScopedVariable;

/// Points the disk cache at a folder that does not exist yet.
struct EmptyCache {
  testing::TemporaryFolder parent;
  fs::path folder = parent.path() / "new" / "cache";
  ScopedVariable variable{"ONEPASS_CACHE_DIR", folder.c_str()};

  [[nodiscard]] std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::recursive_directory_iterator(parent.path())) {
      if (entry.is_regular_file()) found.push_back(entry.path());
    }
    return found;
  }
};

/// A device that does nothing but compile.
class FakeDevice final : public Runtime {
 public:
  /// Like a real one, it is never destroyed, so no other can take its address in the cache.
  static FakeDevice& create(std::string toolchain) {
    static auto* const all = new std::vector<std::unique_ptr<FakeDevice>>;
    FakeDevice& device = *all->emplace_back(std::make_unique<FakeDevice>());
    device.toolchain_ = std::move(toolchain);
    return device;
  }

  std::string toolchain() override { return toolchain_; }
  std::string compile(const std::string& source) override {
    while_compiling();
    return source;
  }
  std::unique_ptr<Executable> load(const Program&, const std::string&) override { return std::make_unique<Idle>(); }

  [[nodiscard]] std::string name() const override { return "fake"; }
  [[nodiscard]] const DeviceLimits& limits() const override { throw Error("unused"); }
  std::shared_ptr<Memory> allocate(size_t) override { throw Error("unused"); }
  std::shared_ptr<Memory> borrow(void*, size_t, std::shared_ptr<void>) override { throw Error("unused"); }
  void upload(Memory&, const void*) override { throw Error("unused"); }
  void download(void*, Memory&) override { throw Error("unused"); }
  void copy(Memory&, Memory&) override { throw Error("unused"); }
  void zero(Memory&) override { throw Error("unused"); }
  double time(absl::FunctionRef<void()>) override { throw Error("unused"); }

  std::function<void()> while_compiling = [] {};

 private:
  struct Idle final : Executable {
    void launch(int64_t, std::span<const Argument>) override {}
  };

  std::string toolchain_;
};

int compiles_in(absl::FunctionRef<void()> work) {
  const int64_t before = compile_count();
  work();
  return static_cast<int>(compile_count() - before);
}

int compiles_for(Runtime& runtime, const std::string& source) {
  return compiles_in([&] { find_kernel(runtime, {}, source); });
}

/// Runs two C kernels, checks what they compute, and returns how many had to be compiled.
int run_two_kernels() {
  return compiles_in([] {
    Runtime& host = runtime_of(Device::cpu());
    for (const int value : {11, 22}) {
      const std::string source =
          absl::StrCat("void k(int** args, long first, long end, int phase) { *args[0] = ", value, "; }");
      int result = 0;
      const auto out = host.borrow(&result, sizeof result, nullptr);
      find_kernel(host, {.name = "k"}, source)->launch(1, std::array<Argument, 1>{{{out.get()}}});
      if (result != value) throw Error("the wrong kernel ran");
    }
  });
}

TEST_CASE_FIXTURE(EmptyCache, "kernel cache: processes race on it, and a damaged entry is never loaded") {
  std::vector<Child> racers;
  racers.reserve(8);
  for (int i = 0; i < 8; ++i) racers.emplace_back(run_two_kernels);
  for (const Child& racer : racers) {
    const int compiles = racer.result();
    CHECK((compiles >= 0 && compiles <= 2));
  }
  std::vector<fs::path> entries = files();
  std::erase_if(entries, [](const fs::path& entry) { return read_file(entry).find("ELF") == std::string::npos; });
  REQUIRE(entries.size() == 2);
  CHECK(Child(run_two_kernels).result() == 0);

  const auto check_recovers = [&](absl::FunctionRef<void(const fs::path&)> damage) {
    for (const fs::path& entry : entries) damage(entry);
    CHECK(Child(run_two_kernels).result() == 2);
    CHECK(Child(run_two_kernels).result() == 0);
  };
  check_recovers([](const fs::path& entry) { fs::resize_file(entry, 0); });
  check_recovers([](const fs::path& entry) { fs::resize_file(entry, fs::file_size(entry) / 2); });
  check_recovers([](const fs::path& entry) {
    std::string bytes = read_file(entry);
    bytes[bytes.size() / 2] ^= 1;
    REQUIRE(write_file(entry, bytes));
  });
  check_recovers([](const fs::path& entry) { fs::permissions(entry, fs::perms::others_write, fs::perm_options::add); });

  fs::copy_file(entries[0], entries[1], fs::copy_options::overwrite_existing);
  CHECK(Child(run_two_kernels).result() == 1);
}

TEST_CASE_FIXTURE(EmptyCache, "kernel cache: a disk that cannot be written costs only speed") {
  // Permissions would not stop root, but a file in the folder's place does.
  REQUIRE(write_file(folder.parent_path(), ""));
  CHECK(Child(run_two_kernels).result() == 2);
  CHECK(Child(run_two_kernels).result() == 2);

  fs::remove(folder.parent_path());
  const Child on_full_disk([] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {100, 100};
    setrlimit(RLIMIT_FSIZE, &limit);
    store_entry("key", std::string(1000, 'x'));
    return load_entry("key") ? 1 : 0;
  });
  CHECK(on_full_disk.result() == 0);
  CHECK(files().empty());
}

TEST_CASE_FIXTURE(EmptyCache, "kernel cache: the key is the toolchain and the source") {
  FakeDevice& device = FakeDevice::create("v1");
  CHECK(compiles_for(device, "a") == 1);
  CHECK(compiles_for(device, "b") == 1);
  CHECK(find_kernel(device, {}, "a") == find_kernel(device, {}, "a"));
  CHECK(compiles_for(FakeDevice::create("v1"), "a") == 0);
  CHECK(compiles_for(FakeDevice::create("v2"), "a") == 1);
  CHECK(compiles_for(FakeDevice::create("v"), "1a") == 1);

  FakeDevice& interpreter = FakeDevice::create("");
  CHECK(compiles_for(interpreter, "a") == 1);
  CHECK(compiles_for(interpreter, "a") == 0);
  CHECK(files().size() == 4);
}

TEST_CASE("kernel cache: threads share one compile, and different kernels compile side by side") {
  std::mutex mutex;
  std::condition_variable changed;
  int compiling = 0;
  int met = 0;
  FakeDevice& device = FakeDevice::create("");
  device.while_compiling = [&] {
    std::unique_lock lock(mutex);
    ++compiling;
    changed.notify_all();
    met += changed.wait_for(lock, std::chrono::seconds(20), [&] { return compiling >= 2; }) ? 1 : 0;
  };
  CHECK(compiles_in([&] {
          std::array<std::jthread, 8> threads;
          for (size_t i = 0; i < threads.size(); ++i) {
            threads[i] = std::jthread([&, i] { find_kernel(device, {}, i < 6 ? "a" : "b"); });
          }
        }) == 2);
  CHECK(met == 2);
}

TEST_CASE("kernel cache: a compile that fails, or that a fork cuts off, is tried again") {
  FakeDevice& device = FakeDevice::create("");
  device.while_compiling = [] { throw Error("no compiler"); };
  CHECK_THROWS_AS(find_kernel(device, {}, "a"), Error);

  int in_child = 0;
  device.while_compiling = [&, parent = getpid()] {
    if (getpid() == parent) in_child = Child([&] { return compiles_for(device, "a"); }).result();
  };
  CHECK(compiles_for(device, "a") == 1);
  CHECK(in_child == 1);
}

TEST_CASE("kernel cache: memory keeps the kernels used most recently") {
  const Child child([] {  // In a child, to leave the other tests' kernels loaded.
    FakeDevice& device = FakeDevice::create("");
    const std::weak_ptr<Executable> cold = find_kernel(device, {}, "cold");
    const std::weak_ptr<Executable> hot = find_kernel(device, {}, "hot");
    for (size_t i = 0; i < kMostKernelsInMemory; ++i) {
      find_kernel(device, {}, absl::StrCat(i));
      find_kernel(device, {}, "hot");
    }
    return cold.expired() && !hot.expired() ? 0 : 1;
  });
  CHECK(child.result() == 0);
}

TEST_CASE_FIXTURE(EmptyCache, "disk cache: it is private and bounded, and deletes only its own files") {
  CHECK(load_entry("key") == std::nullopt);
  store_entry("key", std::string("a\0b", 3));
  CHECK(load_entry("key") == std::string("a\0b", 3));
  const fs::path entry = files().at(0);
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
  CHECK(fs::status(entry).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  const auto add_old_file = [&](const std::string& name) {
    fs::path path = entry.parent_path() / name;
    REQUIRE(write_file(path, ""));
    fs::resize_file(path, kMostBytesOnDisk);
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::hours(1));
    return path;
  };
  const fs::path old_entry = add_old_file(std::string(32, 'a'));
  const fs::path users_file = add_old_file("notes.txt");
  store_entry("key", "");
  CHECK(load_entry("key") == "");
  CHECK_FALSE(fs::exists(old_entry));
  CHECK(fs::exists(users_file));
}

TEST_CASE_FIXTURE(EmptyCache, "disk cache: by default it is in the user's cache folder") {
  const ScopedVariable unset("ONEPASS_CACHE_DIR", nullptr);
  const ScopedVariable home("HOME", parent.path().c_str());
  {
    const ScopedVariable xdg("XDG_CACHE_HOME", folder.c_str());
    store_entry("key", "value");
    CHECK(fs::exists(folder / "onepass"));
  }
  const ScopedVariable xdg("XDG_CACHE_HOME", nullptr);
  store_entry("key", "value");
  CHECK(fs::exists(parent.path() / ".cache" / "onepass"));
}

}  // namespace
}  // namespace onepass::engine
