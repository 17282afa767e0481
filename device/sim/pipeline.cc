// The instructions of a Block that only sm_90 has.

#include <cstring>

#include "device/sim/block.h"
#include "device/sim/tensor_cores.h"

namespace onepass::sim {
namespace {

/// The hardware swizzles by address, whatever panel a byte is in.
size_t swizzled_byte(size_t offset) { return offset ^ (offset % kPanelAlignment / kLineBytes * kWidestAccess); }

void merge_progress(Progress& known, const Progress& more) {
  for (const auto& [warp, batches] : more) known[warp] = std::max(known[warp], batches);
}

}  // namespace

void News::add(const News& more) {
  lines.insert(lines.end(), more.lines.begin(), more.lines.end());
  merge_progress(progress, more.progress);
}

void Mbarrier::end_phase_at(int all_arrivals) {
  if (arrivals < all_arrivals || awaited_bytes != 0) return;
  ++phase;
  arrivals = 0;
  of_ended_phases.add(std::exchange(of_this_phase, {}));
}

bool Block::start_producer(const Instruction& range) {
  if (!barrier(range, arg::Barrier::Cluster)) return false;
  PipelineState& pipeline = state_.pipeline;
  lane_of(range.result)[0] = 0;
  pipeline.is_producing = true;
  pipeline.other_next = std::exchange(state_.next, range.link) + 1;
  pipeline.other_registers = registers_;
  return true;
}

void Block::switch_sides() {
  PipelineState& pipeline = state_.pipeline;
  pipeline.in_producer = !pipeline.in_producer;
  std::swap(state_.next, pipeline.other_next);
  std::swap(registers_, pipeline.other_registers);
}

bool Block::run_producer() {
  if (!state_.pipeline.is_producing) return false;
  const size_t end = kernel_.code[kernel_.producer].link;
  switch_sides();
  const bool moved = run_until(end);
  state_.pipeline.is_producing = state_.next < end;
  switch_sides();
  return moved;
}

// The warpgroups run in step here, so all that can be checked is that a turn is passed once for each time it is taken.
void Block::change_turn(bool takes) {
  if (threads_ < 2 * kWarpgroupThreads || kernel_.producer < 0)
    fault(0, "only several warpgroups beside a producer take turns");
  if (std::exchange(state_.pipeline.has_turn, takes) == takes)
    fault(0, "deadlock: the turn is ", takes ? "taken" : "passed", " twice in a row");
}

Mbarrier& Block::mbarrier_at(int array, Bits which, int thread) {
  const Array& barriers = kernel_.arrays[array];
  if (state_.epoch == 0 && state_.arrivals == 0) fault(thread, "uses ", barriers.name, " before the producer's branch");
  if (which >= barriers.shared_bytes / sizeof(Bits))
    fault(thread, "out-of-bounds number ", static_cast<int64_t>(which), " of ", barriers.name);
  return state_.pipeline.mbarriers[{array, which}];
}

void Block::arrive(const Instruction& instruction) {
  const Target& target = instruction.target;
  const PipelineState& pipeline = state_.pipeline;
  const int all_arrivals = kernel_.arrays[target.array].arrivals;
  for (int thread = 0; thread < (pipeline.in_producer ? 1 : threads_); ++thread) {
    if (lane_of(instruction.operands[0])[thread] == 0) continue;
    Block* owner = this;
    if (target.peer.slot >= 0) {
      const auto rank = static_cast<int64_t>(lane_of(target.peer)[thread]);
      visit(target.array, thread, rank);
      owner = &cluster_[rank];
    }
    Mbarrier& barrier = owner->mbarrier_at(target.array, lane_of(target.index)[thread], thread);
    if (++barrier.arrivals > all_arrivals)
      fault(thread, "arrives once more than a phase of ", kernel_.arrays[target.array].name, " takes");
    barrier.awaited_bytes += std::get<arg::Id>(instruction.arg).value;
    if (!pipeline.in_producer)
      barrier.of_this_phase.progress[{number_ % kernel_.shape.cluster, thread / kWarpLanes}] =
          pipeline.finished_batches;
    barrier.end_phase_at(all_arrivals);
  }
}

bool Block::wait(const Instruction& instruction) {
  PipelineState& pipeline = state_.pipeline;
  Mbarrier& barrier = mbarrier_at(instruction.target.array, lane_of(instruction.target.index)[0], 0);
  if (static_cast<Bits>(barrier.phase % 2) == lane_of(instruction.operands[0])[0]) return false;
  if (pipeline.in_producer) {
    merge_progress(pipeline.known_to_producer, barrier.of_ended_phases.progress);
  } else {
    for (const size_t line : std::exchange(barrier.of_ended_phases.lines, {})) pipeline.lines[line].has_landed = true;
  }
  return true;
}

void Block::fetch_box(const Instruction& instruction) {
  if (!state_.pipeline.in_producer) fault(0, "only the producer may copy a box");
  for (const Operand& operand : instruction.operands) {
    const Lane values = lane_of(operand);
    if (std::count(values.first, values.first + operand.threads, values[0]) < operand.threads)
      fault(0, "the box depends on which thread the producer is");
  }
  const std::vector<std::byte> box = read_box(instruction);
  const bool to_all = std::get<arg::Id>(instruction.arg).value != 0;
  for (Block& block : to_all ? cluster_ : std::span(this, 1)) land(block, instruction, box);
}

std::vector<std::byte> Block::read_box(const Instruction& instruction) {
  const TensorMap& map = kernel_.boxes[instruction.link].map;
  const int source = kernel_.boxes[instruction.link].source;
  const auto& [memory, shadow] = arrays_[source];
  const auto argument = [&](int number) { return static_cast<int64_t>(launch_.arguments[number].value); };
  const int size = map.element_bytes;
  const auto is_aligned = [&](int stride) {
    return argument(stride) > 0 && argument(stride) * size % TensorMap::kAlignment == 0;
  };
  if ((reinterpret_cast<uintptr_t>(memory->begin()) + argument(map.offset) * size) % TensorMap::kAlignment != 0 ||
      !std::ranges::all_of(map.strides, is_aligned))
    fault(0, "misaligned tensor map of ", kernel_.arrays[source].name);

  std::vector<std::byte> box(static_cast<size_t>(map.lines) * kLineBytes);
  for (int64_t byte = 0; byte < std::ssize(box); byte += size) {
    const std::array<int64_t, TensorMap::kMostAxes> within = {byte % kLineBytes / size, byte / kLineBytes};
    int64_t element = argument(map.offset);
    bool is_inside = true;
    for (size_t axis = 0; axis < map.extents.size(); ++axis) {
      const int64_t at = static_cast<int64_t>(lane_of(instruction.operands[axis + 1])[0]) + within.at(axis);
      is_inside = is_inside && at >= 0 && at < argument(map.extents[axis]);
      element += at * (axis == 0 ? 1 : argument(map.strides[axis - 1]));
    }
    if (!is_inside) continue;
    const auto complain = [&](const char* problem) {
      fault(0, problem, " at element ", element, " of ", kernel_.arrays[source].name);
    };
    if (static_cast<size_t>(element) >= memory->bytes() / size) complain("out-of-bounds read");
    if (!memory->is_written(element * size, size)) complain("read of unwritten memory");
    const std::byte* address = memory->begin() + element * size;
    if (shadow->touch(address, size, Touch::Read, state_.interval, launch_.timeline).stamp != 0)
      complain("race: a box is read while the kernel writes");
    std::memcpy(&box[byte], address, size);
  }
  return box;
}

void Block::land(Block& to, const Instruction& instruction, std::span<const std::byte> box) {
  const Box& source = kernel_.boxes[instruction.link];
  TrackedMemory& memory = *to.arrays_[instruction.target.array].memory;
  const size_t start = lane_of(instruction.target.index)[0] * source.map.element_bytes;
  if (to.state_.exited) fault(0, "touches block ", to.number_, ", which has exited");
  if (start > memory.bytes() || start + box.size() > memory.bytes()) fault(0, "out-of-bounds box at byte ", start);
  if (start % kPanelAlignment != 0) fault(0, "misaligned box at byte ", start);

  Mbarrier& barrier = to.mbarrier_at(source.barriers, lane_of(instruction.operands[0])[0], 0);
  int64_t finished = std::numeric_limits<int64_t>::max();
  for (int warp = 0; warp < threads_ / kWarpLanes; ++warp)
    finished = std::min(finished, state_.pipeline.known_to_producer[{to.number_ % kernel_.shape.cluster, warp}]);
  for (size_t line = start / kLineBytes; line < (start + box.size()) / kLineBytes; ++line) {
    const auto [found, is_new] = to.state_.pipeline.lines.try_emplace(line);
    const auto complain = [&](const char* problem) {
      fault(0, "race: byte ", line * kLineBytes, " of block ", to.number_, problem);
    };
    if (!is_new && !found->second.has_landed) complain(" is copied to again before a Wait for the last copy");
    if (found->second.read_in_batch > finished) complain(" is copied to while a Wmma may be reading it");
    found->second.has_landed = false;
    barrier.of_this_phase.lines.push_back(line);
  }
  for (size_t byte = 0; byte < box.size(); byte += kWidestAccess) {
    if (memory.is_written(start + byte, kWidestAccess)) fault(0, "race: threads store to byte ", start + byte, " too");
    std::memcpy(memory.begin() + swizzled_byte(start + byte), &box[byte], kWidestAccess);
  }
  barrier.awaited_bytes -= std::ssize(box);
  barrier.end_phase_at(kernel_.arrays[source.barriers].arrivals);
}

void Block::multiply_panels(const Instruction& instruction) {
  const TensorCore& core = *warpgroup_core_of(instruction.operand_dtype, instruction.dtype, instruction.result.lanes);
  state_.pipeline.last_batch = state_.pipeline.ended_batches + 1;
  for (int first = 0; first < threads_; first += kWarpgroupThreads) {
    const bool left_in_shared = kernel_.panels[instruction.link][0].lines > 0;
    multiply_factors(core,
                     left_in_shared
                         ? read_panels(instruction, 0, first, core.left.size(0), core.left.size(1))
                         : gather_factor(core.left, instruction.operands[0], core.factor, first, registers_.data()),
                     read_panels(instruction, 1, first, core.right.size(0), core.right.size(1)), instruction, first,
                     registers_.data());
  }
}

/// The left or the right factor of the warpgroup from thread `first` on: `count` rows, one after another.
std::vector<double> Block::read_panels(const Instruction& instruction, int side, int first, int64_t count,
                                       int64_t depth) {
  const auto [lines, transposed] = kernel_.panels[instruction.link].at(side);
  const DType dtype = instruction.operand_dtype;
  const int size = size_of(dtype);
  const Lane index = lane_of(instruction.operands[side]);
  for (int thread = first; thread < first + kWarpgroupThreads; ++thread) {
    if (index[thread] != index[first]) fault(thread, "the threads of a warpgroup describe different factors");
  }
  const size_t start = index[first] * size;
  if (start % kWidestAccess != 0 || start % kPanelAlignment + (transposed ? kLineBytes : depth * size) > kLineBytes)
    fault(first, "misaligned factor at byte ", start);

  const int64_t in_line = kLineBytes / size;
  std::vector<double> factor;
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t k = 0; k < depth; ++k) {
      const auto [line, place] = transposed ? std::pair(row / in_line * lines + k, row % in_line) : std::pair(row, k);
      const size_t byte = start + line * kLineBytes + place * size;
      const auto found = state_.pipeline.lines.find(byte / kLineBytes);
      if (found == state_.pipeline.lines.end() || !found->second.has_landed)
        fault(first, "race: reads byte ", byte, " with no Wait for a box to land there");
      found->second.read_in_batch = state_.pipeline.last_batch;
      factor.push_back(
          decode(read_element(arrays_[instruction.target.array].memory->begin() + swizzled_byte(byte), dtype), dtype));
    }
  }
  return factor;
}

}  // namespace onepass::sim
