#include <absl/strings/str_cat.h>

#include "device/cpu/c_compiler.h"
#include "device/files.h"
#include "tests/support/plans.h"
#include "tests/support/rerun.h"

namespace onepass::testing {
namespace {

Tensor two_layers(Tensor x) {
  for (const int layer : {0, 1}) {
    const NameScope outer(absl::StrCat("layer", layer));
    const Tensor mixed = [&] {
      const NameScope inner("mix");
      return cumsum(x, 0);
    }();
    x = softmax(mixed, 1);
  }
  return x;
}

Tensor input_of_layers() { return empty({40, 50}, DType::Float32, kSim).assign(1).realize(); }

TEST_CASE("names: a kernel has the scopes that its work was written in") {
  std::vector<std::string> scopes;
  for (const KernelInfo& kernel : explain(two_layers(input_of_layers())).kernels) scopes.push_back(kernel.scope);
  CHECK(scopes == std::vector<std::string>{"layer0/mix", "layer0", "layer1/mix", "layer1"});
  CHECK(explain(sum(input_of_layers())).kernels[0].scope.empty());
}

TEST_CASE("names: DEBUG prints only the kernels that match") {
  if (is_rerun()) return realize(two_layers(input_of_layers()));
  const ScopedVariable level("DEBUG", "5");
  const ScopedVariable pattern("DEBUG_KERNELS", "layer1/soft*");
  const std::string text = rerun();
  CHECK(occurrences(text, "onepass: ") == 2);
  CHECK(occurrences(text, "onepass: layer1/softmax_kernel 40 x 50") == 1);
  CHECK(occurrences(text, "--- lowered") == 1);
}

TEST_CASE("names: a profiler gets a range around each launch") {
  if (is_rerun()) return realize(two_layers(input_of_layers()));
  // It fills the entries for nvtxRangePushA and nvtxRangePop in the first table of callbacks.
  const TemporaryFolder folder;
  const std::filesystem::path tool = folder.path() / "tool.so";
  REQUIRE(write_file(tool, cpu::CCompiler::system().compile(R"(
    int dprintf(int, const char*, ...);
    static int push(const char* name) { return dprintf(2, "<%s", name); }
    static int pop(void) { return dprintf(2, ">"); }
    struct Callbacks { unsigned long size; int (*get)(int, void****, unsigned*); };
    int InitializeInjectionNvtx2(const struct Callbacks* (*exports)(unsigned)) {
      void*** table;
      unsigned count;
      exports(1)->get(1, &table, &count);
      *table[9] = push;
      *table[11] = pop;
      return 1;
    })")));
  const ScopedVariable injected("NVTX_INJECTION64_PATH", tool.c_str());
  CHECK(rerun() == "<layer0/mix><layer0><layer1/mix><layer1>");
}

}  // namespace
}  // namespace onepass::testing
