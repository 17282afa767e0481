#include "device/sim/block.h"

#include <algorithm>
#include <numeric>

#include "device/sim/tensor_cores.h"

namespace onepass::sim {
namespace {

int source_lane(arg::Shuffle kind, int lane, int operand) {
  switch (kind) {
    case arg::Shuffle::Xor: return lane ^ operand;
    case arg::Shuffle::Up: return lane < operand ? lane : lane - operand;
    default: return operand;
  }
}

}  // namespace

Block::Block(Launch& launch)
    : launch_(launch),
      kernel_(launch.kernel),
      threads_(kernel_.shape.threads),
      registers_(kernel_.registers),
      arrays_(launch.globals),
      addresses_(threads_) {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    const Array& array = kernel_.arrays[i];
    if (!array.is_shared()) continue;
    TrackedMemory& memory = *shared_.emplace_back(std::make_unique<TrackedMemory>(array.shared_bytes));
    arrays_[i] = {&memory, std::make_shared<Shadow>(memory.begin(), memory.bytes(), array.usage)};
  }
}

void Block::start(int64_t number, std::span<Block> cluster) {
  number_ = number;
  cluster_ = cluster;
  state_ = {.interval = launch_.timeline.begin_interval(number, 0)};
  for (size_t i = 0; i < arrays_.size(); ++i) {
    if (!kernel_.arrays[i].is_shared()) continue;
    arrays_[i].memory->mark_all_unwritten();
    arrays_[i].shadow->clear();
  }
}

bool Block::advance() {
  if (state_.exited) return false;
  const bool produced = run_producer();
  const bool moved = run_until(kernel_.code.size());
  if (state_.next < kernel_.code.size() || state_.pipeline.is_producing) return moved || produced;
  exit();
  return true;
}

bool Block::run_until(size_t end) {
  bool moved = false;
  for (; state_.next < end; ++state_.next, moved = true) {
    const Instruction& instruction = kernel_.code[state_.next];
    if (!execute(instruction)) break;
    if (instruction.dtype == DType::Index && !kernel_.shape.wide_index) check_indices(instruction);
  }
  return moved;
}

bool Block::execute(const Instruction& instruction) {
  if (instruction.is_update && state_.branch != nullptr) {
    update_in_branch(instruction);
    return true;
  }
  if (instruction.loop != nullptr) {
    instruction.loop(instruction, registers_.data());
    return true;
  }
  switch (instruction.op) {
    case Op::Barrier: return barrier(instruction, std::get<arg::Barrier>(instruction.arg));
    case Op::Wait: return wait(instruction);
    case Op::Arrive: arrive(instruction); break;
    case Op::FetchBox: fetch_box(instruction); break;
    case Op::Finish: state_.pipeline.finish(std::get<arg::Id>(instruction.arg).value); break;
    case Op::Await: return await(instruction);
    case Op::Post: post(instruction); break;
    case Op::Load:
    case Op::Store: transfer(instruction); break;
    case Op::Atomic: update(instruction); break;
    case Op::Fetch: fetch(instruction); break;
    case Op::Settle: settle(instruction); break;
    case Op::Fragment: deal_fragment(instruction, registers_.data()); break;
    case Op::Wmma:
      instruction.target.array < 0 ? multiply_fragments(instruction, registers_.data()) : multiply_panels(instruction);
      break;
    case Op::Raise: raise(instruction); break;
    case Op::Shuffle: shuffle(instruction); break;
    case Op::WarpFold: fold_warps(instruction); break;
    case Op::Range:
      if (std::cmp_equal(state_.next, kernel_.producer)) return start_producer(instruction);
      enter_loop(instruction);
      break;
    case Op::End: repeat_loop(instruction); break;
    default: define(instruction);
  }
  return true;
}

void Block::define(const Instruction& instruction) {
  const Operand& result = instruction.result;
  Bits* out = lane_of(result).first;
  switch (instruction.op) {
    case Op::Const: std::fill_n(out, result.lanes, std::get<Bits>(instruction.arg)); break;
    case Op::DefineVar: *out = read_element(&launch_.arguments[instruction.link].value, instruction.dtype); break;
    case Op::Iota:
      for (int64_t lane = 0; lane < result.lanes; ++lane) out[lane] = encode(lane, instruction.dtype);
      break;
    default:  // Threads count from 0, and so does the one phase.
      const bool is_block = std::get<arg::Special>(instruction.arg) == arg::Special::Block;
      std::iota(out, out + result.threads, is_block ? number_ : 0);
  }
}

void Block::enter_loop(const Instruction& range) {
  const Lane counts = lane_of(range.operands[0]);
  auto count = static_cast<int64_t>(counts[0]);
  for (int thread = 1; thread < range.operands[0].threads; ++thread) {
    const auto own = static_cast<int64_t>(counts[thread]);
    if (own == count) continue;
    if (!range.may_diverge || std::max(own, count) > 1)
      fault(thread, "the loop's count differs across the block: ", own, " here, ", count, " in thread 0");
    state_.branch = &range;
    count = std::max(own, count);
  }
  lane_of(range.result)[0] = 0;
  if (count <= 0) std::tie(state_.next, state_.branch) = std::pair(range.link, nullptr);
}

bool Block::skips_branch(int thread) {
  return state_.branch != nullptr && static_cast<int64_t>(lane_of(state_.branch->operands[0])[thread]) <= 0;
}

void Block::update_in_branch(const Instruction& update) {
  for (int i = 0; i < update.result.lanes; ++i) {
    for (int thread = 0; thread < threads_; ++thread) {
      if (!skips_branch(thread)) lane_of(update.result, i)[thread] = lane_of(update.operands[0], i)[thread];
    }
  }
}

void Block::repeat_loop(const Instruction& end) {
  if (std::exchange(state_.branch, nullptr) != nullptr) return;
  if (++lane_of(end.result)[0] < lane_of(end.operands[0])[0]) state_.next = end.link;
}

void Block::shuffle(const Instruction& instruction) {
  const auto kind = std::get<arg::Shuffle>(instruction.arg);
  for (int i = 0; i < instruction.result.lanes; ++i) {
    const Lane out = lane_of(instruction.result, i);
    const Lane in = lane_of(instruction.operands[0], i);
    const Lane operand = lane_of(instruction.operands[1], i);
    for (int warp = 0, threads = threads_; warp < threads; warp += kWarpLanes) {
      for (int lane = 0; lane < kWarpLanes; ++lane) {
        out[warp + lane] = in[warp + source_lane(kind, lane, static_cast<int>(operand[warp + lane] % kWarpLanes))];
      }
    }
  }
}

void Block::fold_warps(const Instruction& instruction) {
  const Op op = op_of(std::get<arg::Atomic>(instruction.arg));
  const Lane out = lane_of(instruction.result);
  const Lane in = lane_of(instruction.operands[0]);
  for (int warp = 0; warp < threads_; warp += kWarpLanes) {
    Bits merged = in[warp];
    for (int lane = 1; lane < kWarpLanes; ++lane)
      merged = evaluate(op, DType::Int32, DType::Int32, std::array{merged, in[warp + lane]});
    for (int lane = 0; lane < kWarpLanes; ++lane) out[warp + lane] = merged;
  }
}

bool Block::barrier(const Instruction& instruction, arg::Barrier kind) {
  const auto all_reached = [&](int State::*count) {
    return std::all_of(cluster_.begin(), cluster_.end(),
                       [&](const Block& b) { return b.state_.*count >= state_.*count; });
  };
  // The hardware has one cluster barrier, of which Announce and AwaitPeers are the two halves.
  if (state_.unawaited != nullptr && (kind == arg::Barrier::Announce || kind == arg::Barrier::Cluster)) {
    fault(0, "arrives at the cluster's barrier again before its Announce is awaited");
  }
  switch (kind) {
    case arg::Barrier::Announce:
      ++state_.announcements;
      state_.unawaited = &instruction;
      return true;
    case arg::Barrier::AwaitPeers:
      if (state_.unawaited == nullptr) fault(0, "deadlock: AwaitPeers has no Announce before it");
      if (!all_reached(&State::announcements)) return false;
      state_.unawaited = nullptr;
      state_.peers_started = true;
      return true;
    case arg::Barrier::Cluster:
    case arg::Barrier::Delivery:
      state_.arrivals = state_.epoch + 1;
      if (!all_reached(&State::arrivals)) return false;
      if (kind == arg::Barrier::Delivery && std::exchange(state_.sent_bytes, 0) != lane_of(instruction.operands[0])[0])
        fault(0, "deadlock: it waits for other bytes than were sent since the last Delivery");
      ++state_.epoch;
      state_.peers_started = true;
      break;
    case arg::Barrier::TakeTurn:
    case arg::Barrier::PassTurn: change_turn(kind == arg::Barrier::TakeTurn); return true;
    case arg::Barrier::Block: break;
  }
  state_.interval = launch_.timeline.begin_interval(number_, state_.epoch);
  return true;
}

void Block::check_indices(const Instruction& instruction) {
  const Operand result = instruction.result;
  for (int lane = 0; lane < result.lanes; ++lane) {
    const Bits* values = lane_of(result, lane).first;
    for (int thread = 0; thread < result.threads; ++thread) {
      const auto index = static_cast<int64_t>(values[thread]);
      if (index != static_cast<int32_t>(index)) fault(thread, "the index ", index, " does not fit in 32 bits");
    }
  }
}

void Block::exit() {
  if (state_.unawaited != nullptr)
    fail_at({state_.unawaited, number_}, "the block exits with this Announce not awaited");
  if (state_.visitor_epoch == state_.epoch) {
    fail_at(state_.visitor,
            absl::StrCat("touches block ", number_, ", which may have exited: no cluster barrier follows"));
  }
  if (std::ranges::any_of(state_.batches, [](const auto& batch) { return !batch.empty(); }))
    kernel_.fail("block ", number_, " exits while a Fetch is under way");
  if (state_.pipeline.has_lines_on_their_way()) kernel_.fail("block ", number_, " exits while a FetchBox is under way");
  if (state_.pipeline.has_turn) kernel_.fail("deadlock: block ", number_, " exits without passing its turn");
  state_.exited = true;
}

void Block::fail_deadlocked() const {
  const size_t stuck = state_.next < kernel_.code.size() ? state_.next : state_.pipeline.other_next;
  if (kernel_.code[stuck].op == Op::Wait) fail_at({&kernel_.code[stuck], number_}, "deadlock: this phase never ends");
  if (kernel_.code[state_.next].op == Op::Await) {
    fault(state_.awaiting_thread, "deadlock: cell ", state_.awaited_cell, " is never posted");
  }
  fault(0, "deadlock: a block of the cluster never reaches this barrier");
}

void Block::fail_at(const Site& site, const std::string& message) const {
  kernel_.fail("instruction ", site.instruction->position, " (", name_of(site.instruction->op), "), block ", site.block,
               ", thread ", site.thread, ": ", message);
}

}  // namespace onepass::sim
