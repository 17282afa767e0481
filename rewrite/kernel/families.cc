#include "rewrite/kernel/families.h"

#include <numeric>

#include "uop/walk.h"

namespace onepass {

std::vector<int> families_of(std::span<const UOp> outputs) {
  constexpr int kManyFamilies = 16;
  const int count = static_cast<int>(outputs.size());
  std::vector<int> families(count);
  if (count < kManyFamilies) return families;

  // A union-find over the outputs. Each node belongs to the first output that reaches it.
  std::iota(families.begin(), families.end(), 0);
  const auto find = [&](int output) {
    while (families[output] != output) output = families[output] = families[families[output]];
    return output;
  };
  UOpMap<int> owners;
  int apart = count;
  for (int output = 0; output < count; ++output) {
    for (UOps waiting = {outputs[output]}; !waiting.empty();) {
      const UOp u = std::move(waiting.back());
      waiting.pop_back();
      const auto [owner, is_new] = owners.try_emplace(u, output);
      if (is_new) {
        std::ranges::copy_if(u.src(), std::back_inserter(waiting), [](const UOp& source) { return source.size() > 1; });
      } else if (find(owner->second) != find(output) && !(u.is(Op::View) && u.src(0).size() == 1)) {
        families[find(output)] = find(owner->second);
        --apart;
      }
    }
  }
  std::vector<int> numbers(count);
  for (int output = 0; output < count && apart >= kManyFamilies; ++output) numbers[output] = find(output);
  return numbers;
}

}  // namespace onepass
