#pragma once

#include <cstdint>

namespace onepass {

/// A graph is a tensor graph until `fuse`, a kernel graph until `lower`, and a program after that.
/// Each comment gives an op's sources in parentheses and then the type of its `arg`; uop/check.cc says where each is
/// legal. In a program a node's shape is {} or {lanes}, a short vector in one thread's registers.
enum class Op : uint8_t {
  // Leaves.
  Const,         ///< Bits.
  DefineVar,     ///< Var. A scalar argument of the kernel.
  Buffer,        ///< Storage. A tensor that has been computed.
  DefineGlobal,  ///< Global. A pointer argument of the kernel.
  Param,         ///< Id. An operand of a combiner.
  Iota,          ///< Each element's row-major position; in a program, each lane's number.

  // Composites: (x), Composite. They keep x's rank, and `expand` turns them into primitives.
  Sum,
  Prod,
  Mean,
  Amax,
  Amin,
  Argmax,
  Argmin,
  All,
  Any,
  CountNonzero,
  Var,   ///< The parameter is the correction.
  Std,   ///< The parameter is the correction.
  Norm,  ///< The parameter is the order: 1, 2 or infinity.
  Logsumexp,
  Softmax,
  LogSoftmax,
  Cumsum,
  Cumprod,

  // Other ops that `expand` removes.
  Matmul,   ///< (a, b), of one dtype and one rank of at least 2. The axes before the last two broadcast.
  Detach,   ///< (x). x, through which no gradient flows.
  Scatter,  ///< (base, x, index), Id of the axis. `base` with `x` written at the index, which broadcasts to `x`. Of
            ///< equal indices the last wins, and one outside the axis writes nothing.

  // Elementwise. Operands share one dtype and broadcast; Fast as the arg allows an approximation.
  // Integers wrap, and each result is rounded to its own dtype.
  Cast,     ///< A float becomes an integer by truncating to int64 (saturating; NaN is 0) and then wrapping.
            ///< A Fast one from float32 to int32 is exact only for what fits.
  Bitcast,  ///< Between types of one size.
  Neg,
  Abs,
  Not,    ///< Logical on bool, else bitwise; so are And, Or and Xor.
  Round,  ///< Ties go to even.
  Floor,
  Ceil,
  Trunc,
  Exp,
  Exp2,
  Exp10,
  Log,
  Log2,
  Log10,
  Log1p,
  Sin,
  Cos,
  Tan,
  Tanh,
  Sigmoid,  ///< `legalize` removes it.
  Erf,
  Sqrt,
  Rsqrt,
  Add,  ///< Never on bool, nor are Sub, Mul and Div.
  Sub,
  Mul,
  Div,  ///< Integers truncate; x / 0 is 0 and the lowest value over -1 wraps.
  Rem,  ///< With the sign of the dividend, like fmod; the integer x % 0 is 0.
  Max,  ///< NaN if either operand is; so is Min.
  Min,
  Pow,  ///< Floats only.
  Copysign,
  And,
  Or,
  Xor,
  Shl,  ///< A count outside the type's width shifts every bit out; so does Shr, which keeps the sign.
  Shr,
  Threefry,  ///< (counter, key), both int64: 64 random bits. See uop/threefry.h. `legalize` removes it.
  Less,
  LessEqual,
  Equal,
  NotEqual,
  Where,   ///< (condition, a, b).
  MulAcc,  ///< (a, b, c): a * b + c, rounded once.
  Check,   ///< (value, ok, [size]), Check. The value, an integer. If `ok` was false anywhere, reading any result of
           ///< it throws. `size` is a scalar for the message.

  // Tensor graphs.
  View,         ///< (x), Strides into x's row-major elements.
  Gather,       ///< (x, index), Id of the axis. The index broadcasts to the result, and is clamped to the axis.
  ReduceAxis,   ///< (sources...), Reduction. Sources share one shape; reduced axes stay, with size 1.
  ScanAxis,     ///< (sources...), Reduction, along one axis.
  Sort,         ///< (x), Reduction by Max or Min, along one axis. The first elements of a stable sort that puts those
                ///< first, as many as its shape says; member 1 is their positions. NaN is greatest. In a kernel graph:
                ///< (x, the coordinate along which x varies), and the results lie along the elements.
  Threshold,    ///< (weight, amount, [key]), Reduction, along one axis. The greatest key at which the integer weights,
                ///< added up from the greatest key down, reach the amount; with no key, the first such position. An
                ///< amount in float64 is a share of their total. Keys rank by sign and then by bits, floats too.
                ///< With float32 logits for weights, how many running sums of their softmax fall short of the amount.
  ReduceByKey,  ///< (sources..., key), Reduction, along one axis. Result i reduces, in order, the elements whose key is
                ///< i. The key broadcasts. In a kernel graph: (x, key, element), for a whole row of results.
  Distribute,   ///< (x, key, starts), a pass of a counting sort. In each row, the elements that have key k go to the
                ///< row-major positions from `starts[row, k]` on. Together they name every position once.
  Copy,         ///< (x), the Device that x is on.
  Assign,       ///< (buffer, value, [start]), Strides. The buffer's memory once `value` is written to that view of it.
                ///< With `start`, a 0-d integer, there is one more stride, by which the view moves that many times.
                ///< Once expanded, each element may have a start of its own, and is left out if that is negative.
  Pin,          ///< (x), Hint. x, computed by a kernel that ends here and follows the hint.

  // Kernel graphs: one element, as a function of its coordinates on the kernel's axes.
  Axis,    ///< Coordinate. The coordinate on one axis.
  Digit,   ///< (x), Digit: x / divisor % extent.
  Affine,  ///< (terms...), Strides: offset + the sum of term * stride.
  Clamp,   ///< (x), Digit: an integer forced into [0, extent), as an index.
  Reduce,  ///< (sources...), Reduction, along one axis; inside a combiner's `summarise`, over the tile.
  Scan,    ///< (sources...), Reduction, along the row.
  Tally,   ///< (key, element), Id: how many keys there are. The number of earlier elements of the row with that key.
  Load,    ///< (memory, index), and in a program (memory, index, gate), Access. See Access.
  Store,   ///< (memory, index, value, [gate]), and in a program always with a gate, Access.

  // Programs.
  Special,      ///< Special. The thread's or block's number, the phase, or whether this is the producer.
  DefineLocal,  ///< Id. Shared memory; the shape counts its elements.
  Peer,  ///< (local, rank). That shared memory in another block of the cluster. With an Id, Stores to it are sent for a
         ///< Delivery.
  After,      ///< (x, effects...). x, a memory, an Acc or a Wmma, after the effects. A memory may change its dtype.
  Range,      ///< (count, [enclosing range]), Id. Opens a loop and counts its trips, equally many across a block.
              ///< But a GPU's threads may differ on whether to run, once, a body of elementwise ops and Atomics,
              ///< and so on whether its Accs are updated.
              ///< See also `is_producer_branch`.
  Acc,        ///< (initial, range), Id. A value carried from trip to trip.
  End,        ///< (range, effects, acc, next, acc, next, ...). Closes the loop, updating every Acc at once.
  Gep,        ///< (vector), Lanes. Some of its lanes.
  Vectorize,  ///< (scalars...). One lane each.
  Keep,       ///< (x), Id. x, hidden from the optimiser, which must then keep x rather than what it made of x.
  Shuffle,    ///< (x, operand), Shuffle. x from another lane of the warp.
  WarpFold,   ///< (x), Atomic. The int32s of all the warp's lanes, merged.
  Barrier,    ///< (effects...), Barrier.
  Atomic,     ///< (local, index, value, gate), Atomic. Merges one integer into shared memory, indivisibly.
  Post,       ///< (mailbox, cell, value, gate). Publishes a value to other blocks. See `cells_of`.
  Await,      ///< (mailbox, cell, gate). Waits until the value is posted and returns it; 0 where gated off.
  Fetch,      ///< Like a Store to shared memory of a Load of 4, 8 or 16 bytes, but it lands only by a later Settle.
  Settle,     ///< (effects...), Id. Ends a batch of Fetches, and waits until at most Id batches are under way.
  Fragment,   ///< (load), Id: whether to transpose. Rows that the lanes load from shared memory, as Wmma takes them.
  Wmma,       ///< (a, b, c): a * b + c, of matrices that a warp holds. See uop/tensor_core.h, and Descriptor.
  Raise,      ///< (record, gate, value, size), Check. Where the gate holds, writes three int64s: fault, value, size.

  // Programs that have a producer.
  TensorMap,   ///< (global, offset, extent, extent, stride, ...), Id: the lines of a box. See uop/tensor_map.h.
  FetchBox,    ///< (local, index, map, mbarrier, which, coordinates...), Id: whether it goes to every block of the
               ///< cluster. Starts copying a box to shared memory, where that Mbarrier counts its bytes.
  Descriptor,  ///< (local, index), Panels. A factor in shared memory, from that element on. A Wmma that has one as b,
               ///< and perhaps as a, is a warpgroup's. Only another such may take its result before a Finish.
  Finish,      ///< (effects...), Id. Ends a batch of those Wmmas, unless it is empty, and waits until at most Id
               ///< batches are under way.
  Mbarrier,    ///< Id. Barriers in shared memory, as many as its shape says. A phase of one ends with the Id-th Arrive,
               ///< once the bytes that those announced have landed.
  Arrive,      ///< (mbarrier, which, gate, effects...), Id: the bytes that it announces. The Mbarrier may be a Peer's.
  Wait,        ///< (mbarrier, which, parity, effects...). Waits while the current phase has that parity.

  Group,  ///< (effects...), in that order.
};
constexpr int kOpCount = static_cast<int>(Op::Group) + 1;

constexpr bool is_composite(Op op) { return op >= Op::Sum && op <= Op::Cumprod; }
constexpr bool is_reducing(Op op) {
  return is_composite(op) || op == Op::Matmul || op == Op::Scatter || (op >= Op::ReduceAxis && op <= Op::Distribute);
}
constexpr bool is_selection(Op op) { return op == Op::Sort || op == Op::Threshold; }
constexpr bool is_elementwise(Op op) { return op >= Op::Cast && op <= Op::Check; }
constexpr bool is_transcendental(Op op) { return (op >= Op::Exp && op <= Op::Rsqrt) || op == Op::Pow; }
constexpr bool is_comparison(Op op) { return op >= Op::Less && op <= Op::NotEqual; }
constexpr bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::Max || op == Op::Min || op == Op::And || op == Op::Or ||
         op == Op::Xor || op == Op::Equal || op == Op::NotEqual;
}

/// The op's name in lower case, such as "log_softmax".
const char* name_of(Op op);

}  // namespace onepass
