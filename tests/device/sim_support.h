#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "device/sim/simulator.h"
#include "uop/build.h"
#include "uop/error.h"
#include "uop/walk.h"

/// Programs written node by node, and a simulator to run them on.
namespace onepass::sim_test {

using namespace ir;  // NOLINT(google-build-using-namespace): the operators on nodes.
using Use = arg::Global::Use;
using Buffers = std::vector<std::shared_ptr<Memory>>;
constexpr DType kF32 = DType::Float32;
constexpr DType kI32 = DType::Int32;

inline Dims lanes(int count) { return count == 1 ? Dims{} : Dims{count}; }
inline UOp i32(int value) { return constant(value, kI32); }
inline UOp special(arg::Special which) { return {Op::Special, DType::Index, {}, {}, which}; }
inline UOp global(DType dtype, Use use) { return {Op::DefineGlobal, dtype, {1}, {}, arg::Global{use, 0}}; }
inline UOp local(DType dtype, int size) { return {Op::DefineLocal, dtype, {size}, {}, arg::Id{0}}; }
inline UOp peer(const UOp& shared, const UOp& rank) {
  return {Op::Peer, shared.dtype(), shared.shape(), {shared, rank}};
}
inline UOp after(const UOp& x, const UOp& effect) { return {Op::After, x.dtype(), x.shape(), {x, effect}}; }
inline UOp group(UOps effects) { return {Op::Group, DType::Void, {}, std::move(effects)}; }
inline UOp barrier(arg::Barrier kind, UOps effects = {}) {
  return {Op::Barrier, DType::Void, {}, std::move(effects), kind};
}
inline UOp load(const UOp& memory, const UOp& at, const UOp& gate = boolean(true), int width = 1, int at_once = 1) {
  return {Op::Load, memory.dtype(), lanes(width), {memory, at, gate}, arg::Access{at_once}};
}
inline UOp store(const UOp& memory, const UOp& at, const UOp& value, const UOp& gate = boolean(true), int at_once = 1) {
  return {Op::Store, DType::Void, {}, {memory, at, value, gate}, arg::Access{at_once}};
}
inline UOp post(const UOp& mailbox, const UOp& cell, const UOp& value, const UOp& gate) {
  return {Op::Post, DType::Void, {}, {mailbox, cell, value, gate}};
}
inline UOp await(const UOp& mailbox, const UOp& cell, DType dtype, const UOp& gate = boolean(true), int width = 1) {
  return {Op::Await, dtype, lanes(width), {mailbox, cell, gate}};
}
inline UOp gep(const UOp& vector, int first, int count = 1, int step = 1) {
  return {Op::Gep, vector.dtype(), lanes(count), {vector}, arg::Lanes{first, step}};
}
inline UOp shuffle(arg::Shuffle kind, const UOp& x, const UOp& operand) {
  return {Op::Shuffle, x.dtype(), x.shape(), {x, operand}, kind};
}
inline UOp range(const UOp& count) { return {Op::Range, DType::Index, {}, {count}, arg::Id{0}}; }
inline UOp acc(const UOp& initial, const UOp& loop) {
  return {Op::Acc, initial.dtype(), initial.shape(), {initial, loop}, arg::Id{0}};
}
inline UOp end(UOps sources) { return {Op::End, DType::Void, {}, std::move(sources)}; }

struct Rig {
  std::unique_ptr<Runtime> sim = make_simulator({});
  LaunchShape shape{.threads = 32};
  UOp thread = special(arg::Special::Thread);
  UOp block = special(arg::Special::Block);
  UOp first_thread = equal(thread, index(0));

  template <class T>
  std::shared_ptr<Memory> filled(const std::vector<T>& values) {
    auto memory = sim->allocate(values.size() * sizeof(T));
    sim->upload(*memory, values.data());
    return memory;
  }
  template <class T>
  std::vector<T> contents(Memory& memory) {
    std::vector<T> values(memory.bytes() / sizeof(T));
    sim->download(values.data(), memory);
    return values;
  }
  std::shared_ptr<Memory> zeros(size_t bytes) {
    auto memory = sim->allocate(bytes);
    sim->zero(*memory);
    return memory;
  }

  /// The program that does `steps` in that order, each after its sources; but Accs go just before their Range.
  [[nodiscard]] Program program(std::vector<UOp> params, const UOps& steps) const {
    Program made{"test", shape, std::move(params), {}};
    for (const UOp& u : toposort(steps)) {
      made.code.insert(u.is(Op::Acc) ? std::find(made.code.begin(), made.code.end(), u.src(1)) : made.code.end(), u);
    }
    return made;
  }

  void run(std::vector<UOp> params, const UOps& steps, int blocks, const Buffers& buffers) {
    std::vector<Argument> arguments;
    for (const auto& buffer : buffers) arguments.push_back({buffer.get()});
    sim->load(program(std::move(params), steps), "")->launch(blocks, arguments);
  }
};

/// `count` values of `f`, from f(0).
template <class T, class F>
std::vector<T> tabulate(int count, F f) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<T>(f(i));
  return values;
}

}  // namespace onepass::sim_test
