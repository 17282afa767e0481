#include "bench/inputs.h"

#include <absl/strings/str_cat.h>

namespace onepass::bench {

std::vector<std::pair<InputPool::Kind, int64_t>> InputPool::place(const fused::Problem& problem) {
  constexpr int64_t kAlignment = 512;  // As an allocation of its own would have.
  std::map<Kind, int64_t> used;
  std::vector<std::pair<Kind, int64_t>> places;
  for (const fused::Input& input : problem.inputs) {
    const int64_t bound = input.values == fused::Values::Label ? problem.inputs[0].shape.back() : 0;
    const Kind kind = {input.dtype, input.values, bound};
    places.emplace_back(kind, used[kind]);
    used[kind] += (input.bytes() + kAlignment - 1) / kAlignment * kAlignment;
    arrays_[kind].wanted_bytes = std::max(arrays_[kind].wanted_bytes, used[kind]);
  }
  return places;
}

void InputPool::reserve(const fused::Problem& problem) { place(problem); }

const InputPool::Array& InputPool::filled(const Kind& kind) {
  Array& array = arrays_[kind];
  if (std::ssize(array.on_host) >= array.wanted_bytes) return array;
  const auto [dtype, values, bound] = kind;
  Runtime& runtime = runtime_of(device_);
  array.on_device = runtime.allocate(array.wanted_bytes);
  array.on_host = fused::random_elements({{array.wanted_bytes / size_of(dtype)}, dtype, values}, bound, 0);
  runtime.upload(*array.on_device, array.on_host.data());
  return array;
}

InputPool::Inputs InputPool::inputs_for(const fused::Problem& problem) {
  Inputs inputs;
  for (const auto& [kind, offset] : place(problem)) {
    const fused::Input& input = problem.inputs[inputs.tensors.size()];
    const Array& array = filled(kind);
    const void* data = static_cast<const std::byte*>(array.on_device->data()) + offset;
    inputs.tensors.push_back(from_blob(data, input.shape, input.dtype, device_));
    inputs.on_host.push_back(&array.on_host[offset]);
    const auto [dtype, values, bound] = kind;
    inputs.arrays.emplace_back(absl::StrCat(name_of(dtype), "-", static_cast<int>(values), "-", bound), array.on_host);
  }
  return inputs;
}

}  // namespace onepass::bench
