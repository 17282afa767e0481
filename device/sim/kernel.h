#pragma once

#include <string>
#include <vector>

#include "device/sim/races.h"
#include "uop/fail.h"
#include "uop/tensor_map.h"

namespace onepass::sim {

/// One lane of a value, for each thread of a block.
struct Lane {
  Bits* first;
  ptrdiff_t step;

  Bits& operator[](int thread) const { return first[thread * step]; }
};

/// Where a value lies among a block's registers. A step of 0 broadcasts: a scalar has one lane for all, and a value
/// that cannot differ between threads is held, and computed, once.
struct Operand {
  int slot = -1;  ///< The run of registers that holds it, which parts of one vector share; -1 for no value.
  int offset = 0;
  int lanes = 0;
  int threads = 0;  ///< The block's, or 1.
  int lane_step = 0;

  Lane lane(Bits* registers, int lane) const { return {registers + (offset + lane * lane_step), threads > 1 ? 1 : 0}; }
};

struct Instruction;
/// Carries out an elementwise instruction for a whole block.
using Loop = void (*)(const Instruction&, Bits* registers);

/// The memory side of an instruction.
struct Target {
  int array = -1;  ///< In Kernel::arrays.
  Operand peer;    ///< The rank of the block whose shared memory it is, if not our own.
  Operand index;
  Operand gate;
  int lanes = 1;         ///< How many are touched at once.
  bool is_sent = false;  ///< Its bytes count towards the next Delivery.
};

struct Instruction {
  Op op;
  int position;         ///< Of its node in Program::code.
  DType dtype;          ///< Of the value that it makes or, failing that, stores.
  DType operand_dtype;  ///< As `evaluate` takes it.
  Arg arg;              ///< Its node's.
  Loop loop = nullptr;  ///< Set for the elementwise ops and for all that merely copy.
  /// A Range's End and an End's Range, in Kernel::code; a DefineVar's argument; a place in `boxes` or in `panels`.
  int link = 0;
  bool may_diverge = false;  ///< It is a Range whose body a thread can run without the others.
  bool is_update = false;    ///< It copies the next value of an Acc.
  Operand result;
  absl::InlinedVector<Operand, 3> operands;
  Target target;
};

/// What a FetchBox has besides its target. Its operands are the number of its barrier, and its coordinates.
struct Box {
  TensorMap map;
  int source;  ///< In Kernel::arrays, as `barriers` is.
  int barriers;
};

/// A DefineGlobal, a DefineLocal or an Mbarrier.
struct Array {
  std::string name;
  int argument = -1;        ///< -1 for shared memory.
  size_t shared_bytes = 0;  ///< 0 for an argument.
  arg::Global::Use use = arg::Global::Use::Write;
  Usage usage;
  int arrivals = 0;  ///< In each phase, if it holds Mbarriers.

  [[nodiscard]] bool is_shared() const { return argument < 0; }
};

/// A Program, checked and made ready to interpret.
struct Kernel {
  std::string name;
  LaunchShape shape;
  int64_t cooperative_blocks = 0;  ///< How many blocks are sure to run at once.
  size_t arguments = 0;
  int registers = 0;  ///< For a whole block.
  std::vector<Array> arrays;
  std::vector<Instruction> code;
  int producer = -1;  ///< The Range of its branch, in `code`.
  std::vector<Box> boxes;
  std::vector<std::array<arg::Panels, 2>>
      panels;  ///< The factors of each of a warpgroup's Wmmas; no lines if in registers.

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    onepass::fail("sim: kernel ", name, ": ", parts...);
  }
};

/// Throws if the program is malformed or does not fit the device.
Kernel decode_program(const Program& program, const DeviceLimits& limits);

}  // namespace onepass::sim
