#include "engine/forms.h"

#include <algorithm>
#include <bit>

namespace onepass::engine {
namespace {

template <class T>
T place_in(std::vector<T>& list, T value) {
  const auto place = std::ranges::find(list, value) - list.begin();
  if (place == std::ssize(list)) list.push_back(value);
  return static_cast<T>(place);
}

}  // namespace

Form::Form(const Kernel& original, absl::FunctionRef<bool(int slot)> is_constant_slot) : kernel(original) {
  kernel.stores = transform(original.stores, [&](const UOp& u, UOps src) {
    Arg own = u.arg();
    if (auto* global = std::get_if<arg::Global>(&own)) {
      global->slot = place_in(numbering.slots, global->slot);
    } else if (auto* var = std::get_if<arg::Var>(&own); var != nullptr && var->role == arg::Var::Role::Scalar) {
      var->value = place_in(numbering.scalars, var->value);
    }
    const OriginScope origin(u.origin());
    return UOp(u.op(), u.dtype(), u.shape(), std::move(src), std::move(own));
  });
  for (const int slot : numbering.slots) key.push_back(is_constant.emplace_back(is_constant_slot(slot)) ? 1 : 0);
  for (const UOp& store : kernel.stores) key.push_back(std::bit_cast<uintptr_t>(store.identity()));
  key.insert(key.end(), kernel.extents.begin(), kernel.extents.end());
  key.push_back(kernel.split_axis.value_or(kAxisCount));
  key.push_back(kernel.merges_parts ? 1 : 0);
  append(key, kernel.hint);
  for (const Op op : kernel.origins) key.push_back(static_cast<uint64_t>(op));
}

}  // namespace onepass::engine
