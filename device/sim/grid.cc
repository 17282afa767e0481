#include "device/sim/grid.h"

#include <algorithm>
#include <limits>

#include "device/sim/block.h"

namespace onepass::sim {
namespace {

void check_launch(const Kernel& kernel, int64_t blocks, std::span<const Argument> arguments) {
  constexpr int kMostBlocks = std::numeric_limits<int>::max();
  if (blocks < 1 || blocks > kMostBlocks) kernel.fail("a grid cannot have ", blocks, " blocks; use 1 to ", kMostBlocks);
  if (blocks % kernel.shape.cluster != 0) {
    kernel.fail("a grid of ", blocks, " blocks does not divide into clusters of ", kernel.shape.cluster);
  }
  if (kernel.shape.cooperative && blocks > kernel.cooperative_blocks) {
    kernel.fail("a cooperative grid cannot have ", blocks, " blocks; only ", kernel.cooperative_blocks, " run at once");
  }
  if (arguments.size() != kernel.arguments)
    kernel.fail("takes ", kernel.arguments, " arguments, not ", arguments.size());
}

/// Binds the global arrays. Those whose bytes overlap get one shadow, so that a race shows through any alias.
std::vector<Binding> bind_globals(const Kernel& kernel, std::span<const Argument> arguments) {
  std::vector<Binding> bindings(kernel.arrays.size());
  std::vector<size_t> order;
  for (size_t i = 0; i < bindings.size(); ++i) {
    const Array& array = kernel.arrays[i];
    if (array.is_shared()) continue;
    Memory* memory = arguments[array.argument].memory;
    if (memory == nullptr) kernel.fail(array.name, " must be a memory");
    bindings[i].memory = &tracked(*memory);
    order.push_back(i);
  }
  const auto begin_of = [&](size_t i) { return bindings[i].memory->begin(); };
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return begin_of(a) < begin_of(b); });
  for (auto first = order.begin(); first != order.end();) {
    std::byte* end = begin_of(*first);
    Usage usage;
    auto last = first;
    for (; last == first || (last != order.end() && begin_of(*last) < end); ++last) {
      end = std::max(end, begin_of(*last) + bindings[*last].memory->bytes());
      usage.merge(kernel.arrays[*last].usage);
    }
    const auto shadow = std::make_shared<Shadow>(begin_of(*first), end - begin_of(*first), usage);
    for (; first != last; ++first) bindings[*first].shadow = shadow;
  }
  return bindings;
}

/// Gives each block a turn, which lasts until it has to wait, and again until all have exited.
void interleave(std::span<Block> blocks) {
  for (bool progress = true; progress;) {
    progress = false;
    for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) progress |= block->advance();
  }
  for (const Block& block : blocks) {
    if (!block.has_exited()) block.fail_deadlocked();
  }
}

}  // namespace

// Only blocks that may wait for each other are alive together. The last go first, since a GPU promises no order.
void run_grid(const Kernel& kernel, int64_t blocks, std::span<const Argument> arguments) {
  check_launch(kernel, blocks, arguments);
  Launch launch{kernel, arguments, bind_globals(kernel, arguments), Timeline(kernel.shape)};
  const int cluster = kernel.shape.cluster;
  const int64_t together = kernel.shape.cooperative ? blocks : cluster;
  std::vector<Block> alive;
  alive.reserve(together);
  for (int64_t i = 0; i < together; ++i) alive.emplace_back(launch);
  for (int64_t first = blocks - together; first >= 0; first -= together) {
    for (int64_t i = 0; i < together; ++i)
      alive[i].start(first + i, std::span(alive).subspan(i - i % cluster, cluster));
    interleave(alive);
  }
}

}  // namespace onepass::sim
