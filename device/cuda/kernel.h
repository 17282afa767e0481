#pragma once

#include <bit>

#include "device/accounting.h"
#include "device/cuda/streams.h"
#include "device/runtime.h"
#include "uop/tensor_map.h"

namespace onepass::cuda {

class CudaMemory : public Memory {
 public:
  CudaMemory(std::shared_ptr<Resource> resource, size_t bytes)
      : Memory(resource->data, bytes), live_(resource->pooled_bytes != 0 ? bytes : 0), resource_(std::move(resource)) {}
  CudaMemory(const CudaMemory& whole, size_t start, size_t bytes)
      : Memory(static_cast<std::byte*>(whole.data()) + start, bytes), live_(0), resource_(whole.resource_) {}

  static const std::shared_ptr<Resource>& resource_of(Memory& memory) {
    return static_cast<CudaMemory&>(memory).resource_;
  }

 private:
  LiveBytes live_;
  std::shared_ptr<Resource> resource_;
};

/// An address or a scalar, as a kernel gets it.
inline Bits word_of(const Argument& argument) {
  return argument.memory != nullptr ? std::bit_cast<Bits>(argument.memory->data()) : argument.value;
}

class CudaKernel final : public Executable {
 public:
  /// Where the driver finds each parameter: among the words of the arguments, or in `maps`.
  struct Parameters {
    absl::InlinedVector<void*, 32> addresses;
    std::vector<EncodedMap> maps;
  };

  CudaKernel(const Program& program, Function function, std::shared_ptr<Resource> code, Streams& streams);

  void launch(int64_t blocks, std::span<const Argument> arguments) override;

  [[nodiscard]] Parameters parameters_for(std::span<Bits> words) const;
  /// It lacks the parameters.
  [[nodiscard]] KernelNode node(int64_t blocks) const;

  const std::shared_ptr<Resource> code;
  const bool is_cooperative;
  const bool starts_early;

 private:
  Function function_;
  Streams& streams_;
  unsigned threads_;
  unsigned shared_bytes_;
  bool takes_table_;
  bool waits_first_;  // For the kernel ahead of it, before it touches any memory.
  std::vector<Use> uses_;
  std::vector<TensorMap> maps_;
};

}  // namespace onepass::cuda
