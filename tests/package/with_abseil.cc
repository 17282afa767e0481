// An application that uses Abseil itself, maybe of another version than onepass does.

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <onepass/onepass.h>

#include <cstdio>

int main() {
  using namespace onepass;
  absl::flat_hash_map<std::string, double> sums;
  for (int n = 1; n <= 4; ++n) sums[absl::StrCat("ones ", n)] = ones({n}, DType::Float32, Device::cpu()).sum().item();
  const bool right = sums.size() == 4 && sums["ones 3"] == 3;
  std::printf("beside Abseil %d: %s\n", ABSL_LTS_RELEASE_VERSION, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
