#include "uop/print.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace {

template <class Enum>
std::string pick(Enum value, std::initializer_list<const char*> names) {
  return std::data(names)[static_cast<size_t>(value)];
}

struct ArgPrinter {
  DType dtype;

  std::string operator()(std::monostate /*unused*/) const { return ""; }
  std::string operator()(const arg::Storage& /*unused*/) const { return ""; }
  std::string operator()(arg::Fast /*unused*/) const { return "fast"; }
  std::string operator()(arg::Ordinary /*unused*/) const { return "ordinary"; }
  std::string operator()(Bits bits) const {
    return is_float(dtype) ? absl::StrCat(decode(bits, dtype)) : absl::StrCat(static_cast<int64_t>(bits));
  }
  std::string operator()(const Device& a) const { return absl::StrCat("from ", a.str()); }
  std::string operator()(const arg::Id& a) const { return absl::StrCat(a.value); }
  std::string operator()(const arg::Var& a) const {
    return a.role == arg::Var::Role::Scalar ? absl::StrCat("scalar ", a.value)
                                            : absl::StrCat(name_of(a.role), " = ", (*this)(a.value));
  }
  std::string operator()(const arg::Global& a) const {
    return absl::StrCat(pick(a.use, {"read", "write", "mailbox", "fault record"}), " ", a.slot);
  }
  std::string operator()(const arg::Composite& a) const { return axes_string(a.axes); }
  std::string operator()(const arg::Strides& a) const {
    return absl::StrCat("strides [", absl::StrJoin(a.strides, ", "), "] offset ", a.offset);
  }
  std::string operator()(const arg::Reduction& a) const {
    return absl::StrCat(a.combiner->name, a.combiner->size() > 1 ? absl::StrCat(".", a.value_index) : "",
                        a.axes != 0 ? " " + axes_string(a.axes) : "", a.exclusive ? " exclusive" : "");
  }
  std::string operator()(const arg::Hint& a) const { return a.layout ? a.layout->str() : "tune"; }
  std::string operator()(const arg::Check& a) const {
    return pick(a.fault, {"", "subscript", "divisor", "index of gather", "index of index_select", "start of assign_at",
                          "index of scatter", "index of index_add", "value of bincount", "offset of a segment", "top_k",
                          "top_p", "min_p", "temperature", "logit", "probability", "total probability"});
  }
  std::string operator()(const arg::Coordinate& a) const { return absl::StrCat(a.axis, " < ", a.extent); }
  std::string operator()(const arg::Digit& a) const { return absl::StrCat("/ ", a.divisor, " % ", a.extent); }
  std::string operator()(const arg::Access& a) const { return absl::StrCat("by ", a.lanes); }
  std::string operator()(const arg::Lanes& a) const { return absl::StrCat("from ", a.first, " step ", a.step); }
  std::string operator()(const arg::Panels& a) const {
    return absl::StrCat(a.lines, " lines", a.transposed ? " transposed" : "");
  }
  std::string operator()(arg::Special a) const { return pick(a, {"thread", "block", "phase", "producer"}); }
  std::string operator()(arg::Shuffle a) const { return pick(a, {"xor", "up", "index"}); }
  std::string operator()(const arg::Ragged& a) const { return absl::StrCat("ragged, usually ", a.usual_length); }
  std::string operator()(arg::Atomic a) const { return pick(a, {"add", "max", "min", "or"}); }
  std::string operator()(arg::Barrier a) const {
    return pick(a, {"block", "cluster", "announce", "await peers", "delivery", "take turn", "pass turn"});
  }
};

}  // namespace

std::string type_string(DType dtype, std::span<const int64_t> shape) {
  return absl::StrCat(short_name_of(dtype), "[", absl::StrJoin(shape, ", "), "]");
}

std::string axes_string(AxisSet axes) {
  std::vector<int> members;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (has_axis(axes, axis)) members.push_back(axis);
  }
  return absl::StrCat(members.size() == 1 ? "axis " : "axes ", absl::StrJoin(members, ", "));
}

std::string label(const UOp& u) {
  const std::string arg = std::visit(ArgPrinter{u.dtype()}, u.arg());
  return absl::StrCat(name_of(u.op()), arg.empty() ? "" : " ", arg);
}

std::string listing(std::span<const UOp> ordered) {
  UOpMap<size_t> line;
  for (const UOp& u : ordered) line.emplace(u, line.size());
  std::string text;
  for (const UOp& u : ordered) {
    const auto source = [&](std::string* out, const UOp& s) { absl::StrAppend(out, "%", line.at(s)); };
    absl::StrAppendFormat(&text, "%6s %-18s %s%s%s\n", absl::StrCat("%", line.at(u)),
                          u.shape().empty() ? short_name_of(u.dtype()) : type_string(u), label(u),
                          u.src().empty() ? "" : " <- ", absl::StrJoin(u.src(), ", ", source));
  }
  return text;
}

}  // namespace onepass
