#include "tests/support/plans.h"
#include "tests/support/rerun.h"

namespace onepass::testing {
namespace {

namespace fs = std::filesystem;

TEST_CASE("shipping: a copy of a cache serves a machine without a compiler") {
  if (is_rerun()) {
    CHECK(sum(arange(10, DType::Int64, kCpu)).item() == 45);
    if (std::getenv("ONEPASS_SHIPPED") == nullptr) return;
    CHECK(stats().compiles == 0);
    CHECK_REFUSED(amax(arange(10, DType::Int64, kCpu)).item(), "cannot run the C compiler",
                  std::getenv("ONEPASS_SHIPPED"), "lacks one that this call needs");
    return;
  }
  const TemporaryFolder folder;
  const fs::path filled = folder.path() / "filled";
  const fs::path shipped = folder.path() / "shipped";
  {
    const ScopedVariable cache("ONEPASS_CACHE_DIR", filled.c_str());
    rerun();
  }
  fs::copy(filled, shipped, fs::copy_options::recursive);
  for (const auto& entry : fs::recursive_directory_iterator(shipped)) {
    if (entry.is_regular_file()) fs::permissions(entry, fs::perms::owner_read);
  }
  const ScopedVariable cache("ONEPASS_CACHE_DIR", shipped.c_str());
  const ScopedVariable marker("ONEPASS_SHIPPED", shipped.c_str());
  const ScopedVariable compiler("CC", (folder.path() / "none").c_str());
  rerun();
}

}  // namespace
}  // namespace onepass::testing
