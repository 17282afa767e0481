// Correct programs give the right values on the simulator.

#include <cmath>
#include <cstring>
#include <random>

#include "device/accounting.h"
#include "tests/device/sim_support.h"

namespace onepass::sim_test {
namespace {

int identity(int i) { return i; }

TEST_CASE_FIXTURE(Rig, "sim: a block sums its row with vector loads, shuffles and shared memory") {
  shape.threads = 128;
  const UOp in = global(kF32, Use::Read);
  const UOp out = global(kF32, Use::Write);
  const UOp tile = load(in, (block * index(128) + thread) * index(8), boolean(true), 8, 4);
  const UOp pairs = gep(tile, 0, 4, 2) + gep(tile, 7, 4, -2);
  UOp sum = gep(pairs, 0) + gep(pairs, 1) + gep(pairs, 2) + gep(pairs, 3);
  for (int distance = 1; distance < 32; distance *= 2) sum = sum + shuffle(arg::Shuffle::Xor, sum, index(distance));
  const UOp partials = local(kF32, 4);
  const UOp published = store(partials, thread / index(32), sum, equal(thread % index(32), index(0)));
  const UOp all = load(after(partials, barrier(arg::Barrier::Block, {published})), index(0), boolean(true), 4, 4);
  const UOp total = gep(all, 0) + gep(all, 1) + gep(all, 2) + gep(all, 3);

  const auto sums = sim->allocate(3 * sizeof(float));
  run({in, out}, {store(out, block, total, first_thread)}, 3, {filled(tabulate<float>(3072, identity)), sums});
  CHECK(contents<float>(*sums) == tabulate<float>(3, [](int row) { return 1024 * 1024 * row + 512 * 1023; }));
}

TEST_CASE_FIXTURE(Rig, "sim: each warp folds its own lanes") {
  shape.threads = 64;
  const UOp out = global(kI32, Use::Write);
  const auto folds_to = [&](arg::Atomic kind, int first, int second) {
    const auto result = sim->allocate(64 * sizeof(int32_t));
    const UOp folded(Op::WarpFold, kI32, {}, {cast(thread - index(8), kI32)}, kind);
    run({out}, {store(out, thread, folded, boolean(true))}, 1, {result});
    return contents<int32_t>(*result) == tabulate<int32_t>(64, [&](int t) { return t < 32 ? first : second; });
  };
  CHECK(folds_to(arg::Atomic::Add, 240, 1264));
  CHECK(folds_to(arg::Atomic::Max, 23, 55));
  CHECK(folds_to(arg::Atomic::Min, -8, 24));
}

TEST_CASE_FIXTURE(Rig, "sim: shuffles move vectors within each warp") {
  shape.threads = 64;
  const UOp out = global(DType::Int64, Use::Write);
  const UOp own = cast(thread, DType::Int64);
  const UOp pair(Op::Vectorize, DType::Int64, {2}, {own, -own});
  const auto shuffled = [&](arg::Shuffle kind, const UOp& operand) {
    const auto result = sim->allocate(128 * sizeof(int64_t));
    run({out}, {store(out, thread * index(2), shuffle(kind, pair, operand), boolean(true), 2)}, 1, {result});
    return contents<int64_t>(*result);
  };
  const auto pairs_from = [](auto source) {
    return tabulate<int64_t>(128, [&](int i) { return i % 2 == 0 ? source(i / 2) : -source(i / 2); });
  };
  CHECK(shuffled(arg::Shuffle::Xor, index(5)) == pairs_from([](int t) { return t ^ 5; }));
  CHECK(shuffled(arg::Shuffle::Up, index(3)) == pairs_from([](int t) { return t % 32 < 3 ? t : t - 3; }));
  CHECK(shuffled(arg::Shuffle::Index, thread % index(32) | index(7)) == pairs_from([](int t) { return t | 7; }));
}

TEST_CASE_FIXTURE(Rig, "sim: vector indices gather and scatter, and a shut gate touches nothing") {
  const UOp in = global(DType::Int8, Use::Read);
  const UOp out = global(kI32, Use::Write);
  const UOp at = thread + iota(DType::Index, {4}) * index(32);
  const UOp gathered = cast(load(in, index(99) - at, less(at, index(100)), 4), kI32);
  const UOp tail = thread * index(4) + iota(DType::Index, {4});
  const auto input = filled(tabulate<int8_t>(100, [](int i) { return -i; }));
  const auto result = sim->allocate(128 * sizeof(int));

  run({in, out}, {store(out, at, gathered)}, 1, {input, result});
  CHECK(contents<int>(*result) == tabulate<int>(128, [](int i) { return i < 100 ? i - 99 : 0; }));
  run({out}, {store(out, at, i32(7), less(index(9), at))}, 1, {result});
  CHECK(contents<int>(*result) == tabulate<int>(128, [](int i) { return i < 10 ? i - 99 : 7; }));
  const UOp consecutive = cast(load(in, thread * index(4), less(tail, index(98)), 4, 4), kI32);
  run({in, out}, {store(out, tail, consecutive)}, 1, {input, result});
  CHECK(contents<int>(*result) == tabulate<int>(128, [](int i) { return i < 98 ? -i : 0; }));
}

TEST_CASE_FIXTURE(Rig, "sim: loops nest, may be empty, update their Accs at once, and count by an argument") {
  const UOp out = global(kI32, Use::Write);
  const UOp trips = variable(arg::Var::Role::Trips, 1000, DType::Index);
  const UOp own = cast(thread, kI32);
  const UOp outer = range(trips);
  const UOp a = acc(own, outer);
  const UOp b = acc(i32(1), outer);
  const UOp inner = range(outer);
  const UOp sum = acc(a, inner);
  const UOp inner_end = end({inner, group({}), sum, sum + cast(inner, kI32) * own + b});
  // `a` is updated first, yet `b` must get its old value.
  const UOp outer_end = end({outer, group({}), a, after(sum, inner_end), b, UOp(Op::Keep, kI32, {}, {a}, arg::Id{0})});
  const UOp stored = store(out, thread, after(a, outer_end) - after(b, outer_end) * i32(3));
  const auto kernel = sim->load(program({trips, out}, {own, b.src(0), a, b, stored}), "");

  for (const int count : {0, 1, 6}) {
    const auto result = sim->allocate(32 * sizeof(int));
    kernel->launch(1, std::vector<Argument>{{.value = static_cast<Bits>(count)}, {result.get()}});
    CHECK(contents<int>(*result) == tabulate<int>(32, [&](int t) {
            int x = t;
            int y = 1;
            for (int i = 0; i < count; ++i) y = std::exchange(x, x + i * (i - 1) / 2 * t + i * y);
            return x - 3 * y;
          }));
  }
}

TEST_CASE_FIXTURE(Rig, "sim: the blocks of a cluster write each other's shared memory") {
  shape.cluster = 4;
  const UOp out = global(kI32, Use::Write);
  const UOp inbox = local(kI32, 4);
  const UOp started = barrier(arg::Barrier::AwaitPeers, {barrier(arg::Barrier::Announce)});
  const UOp in_cluster = less(thread, index(4));
  const UOp sent = store(peer(after(inbox, started), thread), block % index(4), cast(block, kI32), in_cluster);
  const UOp received = load(after(inbox, barrier(arg::Barrier::Cluster, {sent})), thread, in_cluster);

  const auto result = sim->allocate(32 * sizeof(int));
  run({out}, {store(out, block * index(4) + thread, received, in_cluster)}, 8, {result});
  CHECK(contents<int>(*result) == tabulate<int>(32, [](int i) { return i / 16 * 4 + i % 4; }));
}

TEST_CASE_FIXTURE(Rig, "sim: a running total passes from block to block through a mailbox") {
  shape.cooperative = true;
  const UOp mailbox = global(DType::Int64, Use::Mailbox);
  const UOp out = global(DType::Float64, Use::Write);
  const UOp before = await(mailbox, (block - index(1)) * index(4), DType::Float64, less(index(0), block), 2);
  const UOp total = before + iota(DType::Float64, {2}) * constant(-0.1, DType::Float64);
  const UOps steps = {post(mailbox, block * index(4), total, first_thread),
                      store(out, block * index(2), total, equal(thread, index(31)))};

  const auto result = sim->allocate(10 * sizeof(double));
  run({mailbox, out}, steps, 5, {zeros(20 * sizeof(Bits)), result});
  double expected = 0;
  CHECK(contents<double>(*result) == tabulate<double>(10, [&](int i) { return i % 2 == 0 ? 0 : expected -= 0.1; }));
}

TEST_CASE_FIXTURE(Rig, "sim: any number of threads may raise a fault, and one of them is recorded") {
  using Record = std::vector<int64_t>;
  const UOp record = global(DType::Int64, Use::FaultWord);
  const auto raise_from = [&](int least) {
    const UOp at = thread + iota(DType::Index, {2});
    const UOp raised(Op::Raise, DType::Void, {}, {record, less_equal(index(least), at), at, constant(7, DType::Int64)},
                     arg::Fault::DivisionByZero);
    const std::shared_ptr<Memory> memory = sim->allocate_mapped(3 * sizeof(int64_t));
    sim->load(program({record}, {raised}), "")->launch(3, std::vector<Argument>{{memory.get()}});
    return contents<int64_t>(*memory);
  };
  CHECK(raise_from(0) == Record{2, 0, 7});
  CHECK(raise_from(33) == Record{0, 0, 0});
  CHECK(raise_from(32) == Record{2, 32, 7});
}

TEST_CASE_FIXTURE(Rig, "sim: memory is counted, copied, borrowed and updated in place") {
  const int64_t live = LiveBytes::total();
  auto copy = sim->allocate(32 * sizeof(int));
  CHECK(LiveBytes::total() == live + 128);
  std::vector<int> host = tabulate<int>(32, identity);
  const auto borrowed = sim->borrow(host.data(), 128, nullptr);
  sim->copy(*copy, *borrowed);

  const UOp a = global(kI32, Use::Read);
  const UOp b = global(kI32, Use::Read);
  const UOp out = global(kI32, Use::Write);
  run({a, b, out}, {store(out, thread, load(a, thread) * load(b, thread))}, 1, {copy, borrowed, borrowed});
  CHECK(host == tabulate<int>(32, [](int i) { return i * i; }));
  copy.reset();
  CHECK(LiveBytes::total() == live);
  CHECK(sim->allocate(0)->bytes() == 0);
}

/// Applies elementwise ops on the simulator to values of any dtype.
struct Calculator : Rig {
  std::vector<Bits> apply(Op op, DType result, DType operand, const std::vector<std::vector<Bits>>& inputs,
                          const Arg& arg = {}) {
    shape.wide_index = true;
    const UOp at = block * index(32) + thread;
    std::vector<UOp> params;
    UOps operands;
    Buffers buffers;
    for (const std::vector<Bits>& input : inputs) {
      operands.push_back(load(params.emplace_back(global(operand, Use::Read)), at));
      std::vector<char> packed(input.size() * size_of(operand));
      for (size_t i = 0; i < input.size(); ++i) std::memcpy(&packed[i * size_of(operand)], &input[i], size_of(operand));
      buffers.push_back(filled(packed));
    }
    // Widening an integer also shows whether it was held properly extended.
    const DType stored = is_float(result) ? result : DType::Int64;
    const UOp value = cast(UOp(op, result, {}, operands, arg), stored);
    const UOp effect = store(params.emplace_back(global(stored, Use::Write)), at, value);
    const auto count = static_cast<int>(inputs[0].size());
    const auto out = buffers.emplace_back(sim->allocate(inputs[0].size() * size_of(stored)));
    run(params, {effect}, count / 32, buffers);
    const std::vector<char> packed = contents<char>(*out);
    return tabulate<Bits>(count, [&](size_t i) { return read_element(&packed[i * size_of(stored)], stored); });
  }

  void compare_with_evaluate(Op op, DType result, DType operand, const std::vector<std::vector<Bits>>& inputs) {
    const std::vector<Bits> got = apply(op, result, operand, inputs);
    for (size_t i = 0; i < got.size(); ++i) {
      const std::array operands = {inputs[0][i], inputs[1 % inputs.size()][i], inputs.back()[i]};
      const Bits expected = evaluate(op, result, operand, std::span(operands).first(inputs.size()));
      if (got[i] == expected || (std::isnan(decode(got[i], result)) && std::isnan(decode(expected, result)))) continue;
      FAIL(std::string(name_of(op)) << " of " << std::string(name_of(operand)) << " " << operands[0] << ", "
                                    << operands[1] << " gives " << got[i] << ", not " << expected);
    }
  }
};

/// 32 values of a dtype: its edge cases, then random bits.
std::vector<Bits> samples(DType dtype) {
  std::vector<Bits> values = {lowest_of(dtype), highest_of(dtype)};
  const double nan = std::nan("");
  for (const double v :
       {0., -0., 1., -1., 2.5, 3., 7., 8., 31., 32., 63., 64., -90., 1e-7, 1e-39, 65519., 65520., nan}) {
    values.push_back(encode(v, dtype));
  }
  std::mt19937_64 random(static_cast<int>(dtype));
  while (values.size() < 32) {
    const Bits bits = random();
    values.push_back(read_element(&bits, dtype));
  }
  return values;
}

TEST_CASE_FIXTURE(Calculator, "sim: the elementwise loops agree with evaluate") {
  using enum DType;
  const std::array dtypes = {Bool,  UInt8, Int8,    Int16,    Int32,   UInt32,
                             Int64, Index, Float16, BFloat16, Float32, Float64};
  for (const DType dtype : dtypes) {
    const std::vector<Bits> values = samples(dtype);
    const auto a = tabulate<Bits>(1024, [&](int i) { return values[i % 32]; });
    const auto b = tabulate<Bits>(1024, [&](int i) { return values[i / 32]; });
    const auto c = tabulate<Bits>(1024, [&](int i) { return values[i % 31]; });
    const auto check = [&](std::initializer_list<Op> ops, const std::vector<std::vector<Bits>>& inputs) {
      for (const Op op : ops) compare_with_evaluate(op, is_comparison(op) ? Bool : dtype, dtype, inputs);
    };
    for (const DType to : dtypes) {
      compare_with_evaluate(Op::Cast, to, dtype, {values});
      if (size_of(to) == size_of(dtype) && to != Bool) compare_with_evaluate(Op::Bitcast, to, dtype, {values});
    }
    check({Op::Less, Op::LessEqual, Op::Equal, Op::NotEqual, Op::Max, Op::Min}, {a, b});
    if (is_float(dtype)) {
      check({Op::Exp, Op::Exp2, Op::Log, Op::Sqrt}, {values});
    } else {
      check({Op::Not}, {values});
      check({Op::And, Op::Or, Op::Xor}, {a, b});
    }
    if (is_integer(dtype)) check({Op::Shl, Op::Shr}, {a, b});
    if (dtype == Bool) {
      check({Op::Where}, {a, b, c});
    } else {
      check({Op::Neg, Op::Abs}, {values});
      check({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Rem}, {a, b});
      check({Op::MulAcc}, {a, b, c});
    }
  }
}

TEST_CASE_FIXTURE(Calculator, "sim: every 16-bit float widens, and every tie narrows, as evaluate says") {
  const auto patterns = tabulate<Bits>(1 << 16, identity);
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    compare_with_evaluate(Op::Cast, kF32, half, {patterns});
    const auto around_ties = tabulate<Bits>(
        3 << 16, [&](int i) { return encode((decode(i / 3, half) + decode(i / 3 + 1, half)) / 2, kF32) + i % 3 - 1; });
    compare_with_evaluate(Op::Cast, half, kF32, {around_ties});
  }
}

TEST_CASE_FIXTURE(Calculator, "sim: only the fast exponentials flush subnormal results") {
  for (const auto& [op, normal, subnormal] : {std::tuple(Op::Exp, -87., -88.), std::tuple(Op::Exp2, -126., -127.)}) {
    std::vector<Bits> inputs(32, encode(normal, kF32));
    inputs[1] = encode(subnormal, kF32);
    const std::vector<Bits> accurate = apply(op, kF32, kF32, {inputs});
    const std::vector<Bits> fast = apply(op, kF32, kF32, {inputs}, arg::Fast{});
    CHECK(fast[0] == accurate[0]);
    CHECK(accurate[1] != 0);
    CHECK(fast[1] == 0);
  }
}

}  // namespace
}  // namespace onepass::sim_test
