#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>
#include <optional>
#include <variant>

#include "uop/device.h"
#include "uop/layout.h"
#include "uop/scalar.h"

namespace onepass {

class Memory;
struct Combiner;
struct Taint;

constexpr int kMaxRank = 32;
/// Sizes or strides, one per axis.
using Dims = absl::InlinedVector<int64_t, 4>;
/// A set of axes, one bit each.
using AxisSet = uint32_t;

constexpr bool has_axis(AxisSet axes, size_t axis) { return (axes >> axis & 1U) != 0; }

namespace arg {

struct Fast {};

/// Of a Div: the divisor is a number of the program's, so far from 0 and from infinity that its reciprocal is too.
struct Ordinary {};

struct Id {
  int64_t value;
};

struct Var {
  /// What the value is for. Sizes that are equal by chance then stay apart, so the source does not depend on it.
  enum class Role : uint8_t {
    Scalar,
    Rows,
    Length,
    Depth,
    Count,
    Trips,
    Blocks,
    Resident,
    Batches,
    Group,
    Tiles,
    Missing,
    Stride,
    Offset,
    Extent,
    Magic,
    Shift,
    Seed
  };
  Role role;
  /// The value. Once a graph is captured, a Scalar holds its position among the call's scalars instead.
  Bits value;
};

struct Storage {
  std::shared_ptr<Memory> memory;
  std::shared_ptr<const Taint> taint;  ///< The bad data that it may have been computed from. See engine/faults.h.
};

struct Global {
  enum class Use : uint8_t { Read, Write, Mailbox, FaultWord };
  Use use;
  int slot;              ///< Which of the plan's buffers it is, or for a FaultWord which of its records.
  int misalignment = 0;  ///< Its address modulo 16.
  bool aliased = false;  ///< Another argument may be the same memory.
};

struct Composite {
  AxisSet axes;
  double parameter = 0;
};

struct Strides {
  Dims strides;
  int64_t offset = 0;
};

struct Reduction {
  std::shared_ptr<const Combiner> combiner;
  AxisSet axes = 0;        ///< In a kernel graph, one of the kernel's axes; inside a `summarise`, none.
  int value_index = 0;     ///< Which member of the combiner's state this node is.
  bool exclusive = false;  ///< A scan that leaves out each element's own value; a Threshold that goes past ties.
};

struct Hint {
  std::optional<RegisterLayout> layout;
  bool tune = false;
  bool operator==(const Hint&) const = default;
};

/// What is wrong with the data: a subscript, a divisor, or an argument of the op that is named.
enum class Fault : uint8_t {
  None,
  IndexOutOfRange,
  DivisionByZero,
  Gather,
  IndexSelect,
  AssignAt,
  Scatter,
  IndexAdd,
  Bincount,
  Offsets,
  TopK,
  // The value of each of these is the bits of a float64.
  TopP,
  MinP,
  Temperature,
  Logit,
  Probability,
  TotalProbability
};

struct Check {
  Check(Fault fault, int record = 0) : fault(fault), record(record) {}

  Fault fault;
  int record;  ///< Once a graph is captured, which of the call's records the fault goes to.
};

/// On the Less that masks the terms of a reduction past a length that is data. What it masks need not be computed.
struct Ragged {
  int64_t usual_length;
};

struct Coordinate {
  int axis;
  int64_t extent;
};

struct Digit {
  int64_t divisor;
  int64_t extent;
};

/// A scalar index names consecutive elements, moved `lanes` at a time by instructions aligned to that size.
/// A vector index names one element per lane. Where the gate (a scalar, or one per lane) is false, nothing is touched
/// and a load gives 0.
struct Access {
  int lanes = 1;
};

struct Lanes {
  int first;
  int step = 1;
};

/// How FetchBoxes have left a factor in shared memory: as panels of so many lines, one after another.
struct Panels {
  int64_t lines;
  bool transposed;  ///< Its lines lie across the depth.
};

enum class Special : uint8_t { Thread, Block, Phase, Producer };

enum class Shuffle : uint8_t {
  Xor,   ///< From lane ^ operand.
  Up,    ///< From lane - operand; the lanes below `operand` get their own.
  Index  ///< From lane `operand`.
};

enum class Atomic : uint8_t { Add, Max, Min, Or };

enum class Barrier : uint8_t {
  Block,
  Cluster,
  Announce,    ///< Tells the cluster that this block has started. It neither waits nor orders memory.
  AwaitPeers,  ///< Waits for every block's Announce; only then may a Peer be touched.
  /// (bytes, effects...). Waits until that many bytes have been sent to this block. It needs no fence, and orders
  /// nothing else. Every block of the cluster must send to every other.
  Delivery,
  /// A block's warpgroups take turns, the first first, from each TakeTurn to the next PassTurn. It orders no
  /// memory.
  TakeTurn,
  PassTurn,
};

}  // namespace arg

const char* name_of(arg::Var::Role role);

constexpr Op op_of(arg::Atomic kind) {
  using enum arg::Atomic;
  return kind == Add ? Op::Add : kind == Max ? Op::Max : kind == Min ? Op::Min : Op::Or;
}
/// Of Add, Max or Min.
constexpr arg::Atomic atomic_of(Op op) {
  using enum arg::Atomic;
  return op == Op::Add ? Add : op == Op::Max ? Max : Min;
}

using Arg = std::variant<std::monostate, Bits, Device, arg::Fast, arg::Ordinary, arg::Id, arg::Var, arg::Storage,
                         arg::Global, arg::Composite, arg::Strides, arg::Reduction, arg::Hint, arg::Check,
                         arg::Coordinate, arg::Digit, arg::Access, arg::Lanes, arg::Special, arg::Shuffle, arg::Barrier,
                         arg::Atomic, arg::Ragged, arg::Panels>;

/// A structure flattened for hashing and comparing.
using Words = absl::InlinedVector<uint64_t, 12>;

/// Appends words that tell `arg` from every other.
void append(Words& words, const Arg& arg);

/// A mailbox is an array of zeroed 64-bit cells, each holding 32 bits of a value beside a flag that says it has
/// arrived. This is how many consecutive cells one lane of `dtype` takes.
inline int cells_of(DType dtype) { return size_of(dtype) > 4 ? 2 : 1; }

}  // namespace onepass
