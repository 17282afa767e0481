#pragma once

#include <map>

#include "device/runtime.h"
#include "examples/fused/check.h"

namespace onepass::bench {

/// Random inputs for many problems. Making them takes far longer than any kernel does, so all problems draw on one
/// array for each kind of element, kept both on the host and on the device.
class InputPool {
 public:
  explicit InputPool(Device device) : device_(device) {}

  struct Inputs {
    Tensors tensors;
    std::vector<const std::byte*> on_host;
    /// The name and the whole of the host's array that each lies in.
    std::vector<std::pair<std::string, std::span<const std::byte>>> arrays;
  };

  /// Notes what `problem` will need, so that no array has to be made twice.
  void reserve(const fused::Problem& problem);
  /// They do not overlap, and last until a problem needs more than has been reserved.
  Inputs inputs_for(const fused::Problem& problem);

 private:
  /// A dtype, a distribution, and the bound on labels.
  using Kind = std::tuple<DType, fused::Values, int64_t>;

  struct Array {
    int64_t wanted_bytes = 0;
    std::vector<std::byte> on_host;
    std::shared_ptr<Memory> on_device;
  };

  /// The array and the offset of each input.
  std::vector<std::pair<Kind, int64_t>> place(const fused::Problem& problem);
  const Array& filled(const Kind& kind);

  Device device_;
  std::map<Kind, Array> arrays_;
};

}  // namespace onepass::bench
