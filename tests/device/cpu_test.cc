#include <doctest/doctest.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <set>
#include <thread>

#include "device/cpu/c_compiler.h"
#include "device/cuda.h"
#include "device/files.h"
#include "device/parallel.h"
#include "device/runtime.h"
#include "ops/run.h"
#include "tests/support/process.h"
#include "uop/error.h"

namespace onepass {
namespace {

using doctest::Contains;
using testing::Child;
using testing::ScopedVariable;
using testing::TemporaryFolder;

Runtime& host() { return runtime_of(Device::cpu()); }

/// A kernel that runs `body` for each `block`, with `out` as its first argument.
std::string kernel(const std::string& body) {
  return "#include <math.h>\n#include <stdint.h>\n"
         "void k(const uint64_t* args, int64_t first, int64_t end, int phase) {\n"
         "  int64_t* out = (int64_t*)args[0];\n"
         "  for (int64_t block = first; block < end; ++block) { " +
         body + " }\n}\n";
}

std::unique_ptr<Executable> load(const std::string& binary, int phases = 1) {
  return host().load({.name = "k", .launch = {.phases = phases}}, binary);
}

std::vector<int64_t> run(Executable& executable, int64_t blocks, size_t count, Bits scalar = 0) {
  const auto out = host().allocate(count * sizeof(int64_t));
  host().zero(*out);
  executable.launch(blocks, std::array<Argument, 2>{{{out.get()}, {.value = scalar}}});
  std::vector<int64_t> values(count);
  host().download(values.data(), *out);
  return values;
}

TEST_CASE("cpu: a kernel gets its scalars, links to libm and is not contracted") {
  const auto k = load(host().compile(kernel(R"(
    double x = 1 + ldexp(1, -(int)args[1]);
    out[block] = block == 0 ? (int64_t)tgamma(args[1] - 25) : x * x - (2 * x - 1) == 0;)")));
  CHECK(run(*k, 2, 2, 30) == std::vector<int64_t>{24, 1});
  CHECK(run(*k, 0, 1, 30) == std::vector<int64_t>{0});
}

TEST_CASE("cpu: each block runs once in each phase, also in a forked child") {
  constexpr int64_t kBlocks = 200'003;
  const auto k = load(host().compile(kernel(R"(
    if (phase == 0) out[block] += block; else out[args[1] + block] += block + out[args[1] - 1 - block];)")),
                      2);
  const auto wrong = [&] {
    const std::vector<int64_t> out = run(*k, kBlocks, 2 * kBlocks, kBlocks);
    return static_cast<int>(std::any_of(out.begin() + kBlocks, out.end(), [&](int64_t v) { return v != kBlocks - 1; }));
  };
  CHECK(wrong() == 0);
  CHECK(Child(wrong).result() == 0);
  CHECK(wrong() == 0);
}

TEST_CASE("cpu: work stays on as many threads as set_num_threads allows") {
  const int cores = get_num_threads();
  for (const int count : {1, 2, cores + 5}) {
    set_num_threads(count);
    CHECK(get_num_threads() == std::min(count, cores));
    std::vector<std::thread::id> threads(64);
    parallel_each(threads.size(), [&](size_t i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      threads[i] = std::this_thread::get_id();
    });
    CHECK(std::ssize(std::set(threads.begin(), threads.end())) <= count);
  }
  CHECK_THROWS_WITH_AS(set_num_threads(0), Contains("must be at least 1"), Error);
}

TEST_CASE("cpu: kernels of one name stay apart, however they are loaded and dropped") {
  const std::array binaries = {host().compile(kernel("out[0] = 0;")), host().compile(kernel("out[0] = 1;"))};
  std::vector<std::unique_ptr<Executable>> kept;
  for (int i = 0; i < 40; ++i) {
    auto k = load(binaries[i % 2]);
    CHECK(run(*k, 1, 1)[0] == i % 2);
    if (i % 3 == 0) kept.push_back(std::move(k));
  }
  for (size_t i = 0; i < kept.size(); ++i) CHECK(run(*kept[i], 1, 1)[0] == i % 2);
}

TEST_CASE("cpu: the compiler's troubles are errors") {
  CHECK_THROWS_WITH_AS(cpu::CCompiler("onepass-no-such-compiler"), Contains("apt install gcc"), Error);
  CHECK_THROWS_WITH_AS(host().compile(kernel("undeclared = 1;")), Contains("undeclared"), Error);
  CHECK_THROWS_WITH_AS(load("not a library"), Contains("cannot load"), Error);
  CHECK_THROWS_WITH_AS(load(host().compile("int other;")), Contains("no function 'k'"), Error);
}

TEST_CASE("cpu: the compiler may have arguments, and it and TMPDIR awkward paths") {
  const TemporaryFolder folder;
  const std::filesystem::path wrapper = folder.path() / "my cc";
  REQUIRE(write_file(wrapper, "#!/bin/sh\nexec cc -DVALUE=7 \"$@\"\n"));
  std::filesystem::permissions(wrapper, std::filesystem::perms::owner_all);
  const auto value_from = [](const cpu::CCompiler& cc) {
    return run(*load(cc.compile(kernel("*out = VALUE;"))), 1, 1)[0];
  };
  {
    const ScopedVariable tmpdir("TMPDIR", folder.path().c_str());
    CHECK(value_from(cpu::CCompiler(wrapper)) == 7);
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  }
  const ScopedVariable tmpdir("TMPDIR", (folder.path() / "missing").c_str());
  CHECK(value_from(cpu::CCompiler("cc -DVALUE=8")) == 8);
  CHECK(cpu::CCompiler("cc -DVALUE=8").identity() != cpu::CCompiler("cc").identity());
}

TEST_CASE("cpu: memory is aligned, counted, and survives running out") {
  const int64_t before = live_bytes();
  for (const size_t bytes : {0, 1, 1000, 5'000'001}) {
    const auto memory = host().allocate(bytes);
    CHECK(reinterpret_cast<uintptr_t>(memory->data()) % 64 == 0);
    CHECK(live_bytes() == before + static_cast<int64_t>(bytes));
  }
  CHECK_THROWS_WITH_AS(host().allocate(std::numeric_limits<size_t>::max()), Contains("out of memory"), Error);
  CHECK(live_bytes() == before);

  auto owner = std::make_shared<int>(5);
  const std::weak_ptr<int> watch = owner;
  int* address = owner.get();
  auto borrowed = host().borrow(address, sizeof(int), std::move(owner));
  CHECK(live_bytes() == before);
  const auto copy = host().allocate(sizeof(int));
  host().copy(*copy, *borrowed);
  CHECK(*static_cast<int*>(copy->data()) == 5);
  CHECK_FALSE(watch.expired());
  borrowed.reset();
  CHECK(watch.expired());
}

TEST_CASE("cpu: a large block comes back without page faults") {
  const auto faults_of_one_use = [] {
    rusage before = {};
    rusage after = {};
    getrusage(RUSAGE_THREAD, &before);
    host().zero(*host().allocate(size_t{96} << 20));
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  faults_of_one_use();
  CHECK(faults_of_one_use() < 48);  // Even huge pages would take this many.
}

TEST_CASE("devices are found by name") {
  {
    const ScopedVariable device("ONEPASS_DEVICE", "sim");
    CHECK(default_device() == Device::sim());
  }
  {
    const ScopedVariable device("ONEPASS_DEVICE", "tpu");
    CHECK_THROWS_WITH_AS(default_device(), Contains("ONEPASS_DEVICE: there is no device 'tpu'"), Error);
  }
  const ScopedVariable device("ONEPASS_DEVICE", nullptr);
  CHECK(default_device() == (cuda_available() ? Device::cuda() : Device::cpu()));
  CHECK(runtime_of(add_simulator({.multiprocessors = 3})).limits().multiprocessors == 3);
  CHECK(runtime_of(Device::sim()).limits().multiprocessors == DeviceLimits{}.multiprocessors);
  CHECK_THROWS_AS(runtime_of({Device::Kind::Sim, 1 << 20}), Error);
  CHECK_THROWS_AS(runtime_of(Device::cuda(63)), Error);
}

}  // namespace
}  // namespace onepass
