// The instructions of a Block that touch memory.

#include <cstring>

#include "device/sim/block.h"

namespace onepass::sim {
namespace {

using Addresses = std::span<std::byte* const>;

template <class T>
T read(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <class T>
void write(std::byte* address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

/// Moves the element that is `element` past each thread's address between memory and `lane`.
template <class Stored, class Held = Stored>
void move(bool stores, Addresses addresses, size_t element, Lane lane) {
  const size_t offset = element * sizeof(Stored);
  int thread = 0;
  if (stores) {
    for (std::byte* address : addresses) {
      if (address != nullptr) write(address + offset, static_cast<Stored>(lane[thread]));
      ++thread;
    }
  } else {
    for (const std::byte* address : addresses) {
      lane[thread++] = address == nullptr ? 0 : static_cast<Bits>(static_cast<Held>(read<Stored>(address + offset)));
    }
  }
}

auto mover_for(DType dtype) {
  switch (is_float8(dtype) ? DType::UInt8 : dtype) {
    case DType::Bool: return &move<uint8_t, bool>;
    case DType::UInt8: return &move<uint8_t>;
    case DType::Int8: return &move<int8_t>;
    case DType::Int16: return &move<int16_t>;
    case DType::Float16:
    case DType::BFloat16: return &move<uint16_t>;
    case DType::Int32: return &move<int32_t>;
    case DType::UInt32:
    case DType::Float32: return &move<uint32_t>;
    default: return &move<uint64_t>;
  }
}

/// A mailbox's cell holds 32 bits of a value, with this flag above them.
constexpr Bits kPosted = Bits{1} << 32;

}  // namespace

void Block::transfer(const Instruction& instruction) {
  const bool stores = instruction.op != Op::Load;
  const Target& target = instruction.target;
  const Operand& value = stores ? instruction.operands[0] : instruction.result;
  const auto mover = mover_for(instruction.dtype);
  for (int first = 0; first < std::max(value.lanes, target.index.lanes); first += target.lanes) {
    locate(instruction, first);
    for (int i = 0; i < target.lanes; ++i) mover(stores, addresses_, i, lane_of(value, first + i));
  }
}

/// Checks and records each thread's access to the lanes that move together with `first_lane`.
void Block::locate(const Instruction& instruction, int first_lane) {
  const bool stores = instruction.op != Op::Load;
  const Touch kind = instruction.op == Op::Atomic ? Touch::Update : stores ? Touch::Write : Touch::Read;
  const char* verb = stores ? "write" : "read";
  const Target& target = instruction.target;
  const Array& array = kernel_.arrays[target.array];
  const char* name = array.name.c_str();
  const Lane gate = lane_of(target.gate, first_lane);
  const Lane index = lane_of(target.index, first_lane);
  const Lane rank = lane_of(target.peer);

  const size_t size = size_of(instruction.dtype);
  const int bytes = target.lanes * static_cast<int>(size);
  const size_t elements = arrays_[target.array].memory->bytes() / size;
  const Bits past_index = target.index.lanes == 1 ? first_lane : 0;

  for (int thread = 0; thread < threads_; ++thread) {
    addresses_[thread] = nullptr;
    if (gate[thread] == 0 || skips_branch(thread)) continue;
    const auto& [memory, shadow] =
        target.peer.slot < 0 ? arrays_[target.array] : visit(target.array, thread, static_cast<int64_t>(rank[thread]));
    const Bits element = index[thread] + past_index;
    if (stores && array.use == arg::Global::Use::Read) fault(thread, "write to ", name, ", which is read-only");
    if (element >= elements || element + target.lanes > elements) {
      fault(thread, "out-of-bounds ", verb, " of ", bytes, " bytes at element ", static_cast<int64_t>(element), " of ",
            name, ", which has ", elements, " elements");
    }
    const size_t offset = element * size;
    std::byte* address = memory->begin() + offset;
    if ((reinterpret_cast<uintptr_t>(address) & (bytes - 1)) != 0) {
      fault(thread, "misaligned ", verb, " of ", bytes, " bytes at element ", element, " of ", name);
    }
    const Stamp now = Timeline::of_thread(state_.interval, thread);
    if (const Shadow::Race race = shadow->touch(address, bytes, kind, now, launch_.timeline); race.stamp != 0) {
      fault(thread, "race: no barrier orders this ", verb, " at element ", element, " of ", name, " with a ",
            race.wrote ? "write" : "read", " by ", launch_.timeline.describe(race.stamp));
    }
    if (kind == Touch::Write) {
      memory->mark_written(offset, bytes);
    } else if (!memory->is_written(offset, bytes)) {
      fault(thread, "read of unwritten memory at element ", element, " of ", name);
    }
    addresses_[thread] = address;
    if (target.is_sent) state_.sent_bytes += bytes;
  }
}

void Block::update(const Instruction& instruction) {
  const Op op = op_of(std::get<arg::Atomic>(instruction.arg));
  const DType dtype = instruction.dtype;
  locate(instruction, 0);
  for (int thread = 0; thread < threads_; ++thread) {
    if (addresses_[thread] == nullptr) continue;
    const std::array operands = {read_element(addresses_[thread], dtype), lane_of(instruction.operands[0])[thread]};
    const Bits merged = evaluate(op, dtype, dtype, operands);
    std::memcpy(addresses_[thread], &merged, size_of(dtype));
  }
}

// The bytes move at once, but count as unwritten until they have landed, and as written both now and then.
void Block::fetch(const Instruction& instruction) {
  transfer(instruction);
  TrackedMemory& memory = *arrays_[instruction.target.array].memory;
  const int bytes = instruction.target.lanes * size_of(instruction.dtype);
  for (int thread = 0; thread < threads_; ++thread) {
    const size_t offset = addresses_[thread] - memory.begin();
    memory.mark_unwritten(offset, bytes);
    state_.batches.back().push_back({instruction.target.array, thread, offset, bytes});
  }
}

void Block::settle(const Instruction& instruction) {
  auto& batches = state_.batches;
  for (; std::ssize(batches) > std::get<arg::Id>(instruction.arg).value; batches.erase(batches.begin())) {
    for (const auto& [array, thread, offset, bytes] : batches.front()) {
      const auto& [memory, shadow] = arrays_[array];
      if (memory->is_written(offset, bytes))
        fault(thread, "race: byte ", offset, " of ", kernel_.arrays[array].name, " was written during a Fetch to it");
      shadow->touch(memory->begin() + offset, bytes, Touch::Write, Timeline::of_thread(state_.interval, thread),
                    launch_.timeline);
      memory->mark_written(offset, bytes);
    }
  }
  batches.emplace_back();
}

/// The shared memory of the block of this cluster that has `rank`.
const Binding& Block::visit(int array, int thread, int64_t rank) {
  if (rank < 0 || rank >= kernel_.shape.cluster) {
    fault(thread, "out-of-bounds peer ", rank, " in a cluster of ", kernel_.shape.cluster);
  }
  Block& peer = cluster_[rank];
  if (!state_.peers_started) fault(thread, "touches block ", peer.number_, " before AwaitPeers");
  if (peer.state_.exited) fault(thread, "touches block ", peer.number_, ", which has exited");
  if (&peer != this) {
    peer.state_.visitor = site(thread);
    peer.state_.visitor_epoch = state_.epoch;
  }
  return peer.arrays_[array];
}

/// A cell of a mailbox, which is either zero or was posted in this launch.
std::byte* Block::cell_at(const Target& target, int thread, int64_t cell) {
  const TrackedMemory& mailbox = *arrays_[target.array].memory;
  const size_t cells = mailbox.bytes() / sizeof(Bits);
  if (static_cast<size_t>(cell) >= cells) fault(thread, "out-of-bounds cell ", cell, " of a mailbox of ", cells);
  const size_t offset = cell * sizeof(Bits);
  std::byte* address = mailbox.begin() + offset;
  if (reinterpret_cast<uintptr_t>(address) % sizeof(Bits) != 0) fault(thread, "misaligned cell ", cell);
  if (!mailbox.is_written(offset, sizeof(Bits)) ||
      (read<Bits>(address) != 0 && !launch_.posted_cells.contains(address))) {
    fault(thread, "cell ", cell, " was not zeroed before the launch");
  }
  return address;
}

void Block::post(const Instruction& instruction) {
  const Target& target = instruction.target;
  const Operand& value = instruction.operands[0];
  const int parts = cells_of(instruction.dtype);
  for (int thread = 0; thread < threads_; ++thread) {
    if (lane_of(target.gate)[thread] == 0) continue;
    auto cell = static_cast<int64_t>(lane_of(target.index)[thread]);
    for (int lane = 0; lane < value.lanes; ++lane) {
      for (int part = 0; part < parts; ++part, ++cell) {
        std::byte* address = cell_at(target, thread, cell);
        if (!launch_.posted_cells.insert(address).second) fault(thread, "cell ", cell, " is posted twice");
        write(address, kPosted | static_cast<uint32_t>(lane_of(value, lane)[thread] >> 32 * part));
      }
    }
  }
}

bool Block::await(const Instruction& instruction) {
  if (!kernel_.shape.cooperative) fault(0, "waits for another block in a launch that is not cooperative");
  const Target& target = instruction.target;
  const int parts = cells_of(instruction.dtype);
  // The threads before the one that had to wait already have their values.
  for (int& thread = state_.awaiting_thread; thread < threads_; ++thread) {
    const bool open = lane_of(target.gate)[thread] != 0;
    int64_t& cell = state_.awaited_cell;
    cell = static_cast<int64_t>(lane_of(target.index)[thread]);
    for (int lane = 0; lane < instruction.result.lanes; ++lane) {
      Bits value = 0;
      for (int part = 0; open && part < parts; ++part, ++cell) {
        const Bits content = read<Bits>(cell_at(target, thread, cell));
        if (content == 0) return false;
        value |= (content - kPosted) << 32 * part;
      }
      lane_of(instruction.result, lane)[thread] = read_element(&value, instruction.dtype);
    }
  }
  state_.awaiting_thread = 0;
  return true;
}

void Block::raise(const Instruction& instruction) {
  const Operand& gate = instruction.target.gate;
  const Operand& value = instruction.operands[0];
  TrackedMemory& record = *arrays_[instruction.target.array].memory;
  for (int lane = 0; lane < std::max(gate.lanes, value.lanes); ++lane) {
    for (int thread = 0; thread < gate.threads; ++thread) {
      if (lane_of(gate, lane)[thread] == 0) continue;
      const std::array words = {static_cast<Bits>(std::get<arg::Check>(instruction.arg).fault),
                                lane_of(value, lane)[thread], lane_of(instruction.operands[1], 0)[thread]};
      if (record.bytes() < sizeof words) fault(thread, "out-of-bounds write to a record of ", record.bytes(), " bytes");
      write(record.begin(), words);
      return;
    }
  }
}

}  // namespace onepass::sim
