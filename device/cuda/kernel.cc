#include "device/cuda/kernel.h"

#include <algorithm>
#include <limits>

#include "uop/fail.h"

namespace onepass::cuda {
namespace {

EncodedMap encode_map(const TensorMap& map, std::span<const Bits> words) {
  std::array<uint64_t, TensorMap::kMostAxes> extents = {};
  std::array<uint64_t, TensorMap::kMostAxes> strides = {};
  std::ranges::transform(map.extents, extents.begin(), [&](int i) { return words[i]; });
  std::ranges::transform(map.strides, strides.begin(), [&](int i) { return words[i] * map.element_bytes; });
  const std::array<unsigned, TensorMap::kMostAxes> box = {static_cast<unsigned>(kLineBytes / map.element_bytes),
                                                          static_cast<unsigned>(map.lines), 1, 1, 1};
  constexpr std::array<unsigned, TensorMap::kMostAxes> kSteps = {1, 1, 1, 1, 1};
  EncodedMap encoded;
  check(driver().cuTensorMapEncodeTiled(&encoded, EncodedMap::Type::UInt16, map.extents.size(),
                                        std::bit_cast<void*>(words[map.memory] + words[map.offset] * map.element_bytes),
                                        extents.data(), strides.data(), box.data(), kSteps.data(),
                                        EncodedMap::Interleave::None, EncodedMap::Swizzle::Bytes128,
                                        EncodedMap::Promotion::Bytes128, EncodedMap::Fill::Zeros),
        "describe a factor of a matrix product");
  return encoded;
}

}  // namespace

CudaKernel::CudaKernel(const Program& program, Function function, std::shared_ptr<Resource> code, Streams& streams)
    : code(std::move(code)),
      is_cooperative(program.launch.cooperative),
      starts_early(program.early_nodes.has_value()),
      function_(function),
      streams_(streams),
      threads_(program.launch.launched_threads()),
      shared_bytes_(program.launch.requested_shared_bytes),
      takes_table_(program.takes_table),
      waits_first_(program.early_nodes == 0) {
  for (const UOp& param : program.params) {
    // Streams need not take turns over a fault record: whichever fault is recorded last will do.
    const auto* global = std::get_if<arg::Global>(&param.arg());
    const bool shared =
        global != nullptr && (global->use == arg::Global::Use::Read || global->use == arg::Global::Use::FaultWord);
    uses_.push_back(shared ? Use::Read : Use::Write);
  }
  for (const UOp& u : program.code) {
    if (u.is(Op::TensorMap)) maps_.emplace_back(u, program);
  }
}

CudaKernel::Parameters CudaKernel::parameters_for(std::span<Bits> words) const {
  Parameters parameters;
  for (Bits& word : takes_table_ ? words.first(1) : words) parameters.addresses.push_back(&word);
  for (const TensorMap& map : maps_) parameters.maps.push_back(encode_map(map, words));
  for (EncodedMap& map : parameters.maps) parameters.addresses.push_back(&map);
  return parameters;
}

KernelNode CudaKernel::node(int64_t blocks) const {
  if (blocks > std::numeric_limits<int>::max()) fail("cuda: a kernel cannot have ", blocks, " blocks");
  return {function_, {static_cast<unsigned>(blocks), 1, 1}, {threads_, 1, 1}, shared_bytes_};
}

void CudaKernel::launch(int64_t blocks, std::span<const Argument> arguments) {
  if (blocks == 0) return;
  const KernelNode shape = node(blocks);
  Work work(streams_);
  work.use(code, Use::Read);
  absl::InlinedVector<Bits, 32> words;
  for (const Argument& argument : arguments) {
    const Use use = words.size() < uses_.size() ? uses_[words.size()] : argument.is_written ? Use::Write : Use::Read;
    if (argument.memory != nullptr) work.use(CudaMemory::resource_of(*argument.memory), use);
    words.push_back(word_of(argument));
  }
  using Id = LaunchAttribute::Id;
  const LaunchAttribute attribute = {is_cooperative ? Id::Cooperative : Id::ProgrammaticSerialization, {1}};
  const LaunchConfig config = {.grid = shape.grid,
                               .block = shape.block,
                               .dynamic_shared_bytes = shared_bytes_,
                               .stream = work.start(),
                               .attributes = &attribute,
                               .attribute_count = is_cooperative || waits_first_ ? 1U : 0U};
  check(driver().cuLaunchKernelEx(&config, function_, parameters_for(words).addresses.data(), nullptr),
        "launch a kernel");
}

}  // namespace onepass::cuda
