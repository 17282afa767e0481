#include "uop/arg.h"

#include <bit>

#include "uop/combiner.h"

namespace onepass {
namespace {

struct Flatten {
  Words& words;

  template <class... Fields>
  void put(Fields... fields) const {
    (words.push_back(static_cast<uint64_t>(fields)), ...);
  }

  void operator()(std::monostate /*unused*/) const {}
  void operator()(arg::Fast /*unused*/) const {}
  void operator()(arg::Ordinary /*unused*/) const {}
  template <class Scalar>
  requires std::is_scalar_v<Scalar>
  void operator()(Scalar value) const { put(value); }
  void operator()(const Device& a) const { put(a.kind, a.index); }
  void operator()(const arg::Id& a) const { put(a.value); }
  void operator()(const arg::Ragged& a) const { put(a.usual_length); }
  void operator()(const arg::Var& a) const { put(a.role, a.value); }
  void operator()(const arg::Storage& a) const { put(std::bit_cast<uintptr_t>(a.memory.get())); }
  void operator()(const arg::Global& a) const { put(a.use, a.slot, a.misalignment, a.aliased); }
  void operator()(const arg::Composite& a) const { put(a.axes, std::bit_cast<uint64_t>(a.parameter)); }
  void operator()(const arg::Coordinate& a) const { put(a.axis, a.extent); }
  void operator()(const arg::Digit& a) const { put(a.divisor, a.extent); }
  void operator()(const arg::Check& a) const { put(a.fault, a.record); }
  void operator()(const arg::Access& a) const { put(a.lanes); }
  void operator()(const arg::Lanes& a) const { put(a.first, a.step); }
  void operator()(const arg::Panels& a) const { put(a.lines, a.transposed); }
  void operator()(const arg::Strides& a) const {
    put(a.offset, a.strides.size());
    for (const int64_t stride : a.strides) put(stride);
  }
  void operator()(const arg::Reduction& a) const {
    put(a.combiner->digest.low, a.combiner->digest.high, a.axes, a.value_index, a.exclusive);
  }
  void operator()(const arg::Hint& a) const {
    put(a.tune, a.layout ? a.layout->rank() : -1);
    for (int axis = 0; a.layout && axis < a.layout->rank(); ++axis) {
      for (int level = 0; level < kLevelCount; ++level) put(a.layout->extent(axis, static_cast<Level>(level)));
    }
  }
};

}  // namespace

const char* name_of(arg::Var::Role role) {
  static constexpr std::array kNames = {"scalar", "rows",     "length",  "depth", "count", "trips",
                                        "blocks", "resident", "batches", "group", "tiles", "missing",
                                        "stride", "offset",   "extent",  "magic", "shift", "seed"};
  return kNames.at(static_cast<size_t>(role));
}

void append(Words& words, const Arg& arg) {
  words.push_back(arg.index());
  std::visit(Flatten{words}, arg);
}

}  // namespace onepass
