// Prints a program as C, one statement for each node.
//
// Every vector of a kernel has LANES lanes, as many as its widest; a narrower one repeats its own to fill them.
// The threads of a block run in lockstep: each stretch of code between the heads and ends of loops is a loop over them.

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include "renderer/c_expressions.h"
#include "renderer/c_helpers.h"
#include "renderer/expressions.h"
#include "renderer/render.h"
#include "uop/build.h"
#include "uop/fail.h"
#include "uop/walk.h"

namespace onepass {
namespace {

using absl::Substitute;

const char* type_of(const UOp& u) { return u.size() == 1 ? c::scalar_type(u.dtype()) : c::vector_type(u.dtype()); }

class CPrinter {
 public:
  explicit CPrinter(const Program& program) : program_(program) {
    int64_t widest = 1;
    for (const UOp& u : program.code) {
      if (!u.is(Op::DefineGlobal) && !u.is(Op::DefineLocal) && !u.is(Op::After)) widest = std::max(widest, u.size());
    }
    if (widest > 1) lanes_ = static_cast<int>(widest);
    if (program.launch.threads > 1) find_private_values();
  }

  std::string print() {
    std::string parameters;
    std::string arguments;
    for (size_t i = 0; i < program_.params.size(); ++i) {
      const UOp& u = program_.params[i];
      absl::StrAppend(&parameters, ", ", parameter_type(u, c::scalar_type(u.dtype())), " ",
                      new_name(u, parameter_prefix(u)));
      absl::StrAppend(&arguments, ", READ(", u.is(Op::DefineVar) ? type_of(u) : "void*", ", args + ", i, ")");
    }
    for (const UOp& u : program_.code) print_node(u);
    end_stretch();
    const std::string kernel = Substitute(R"(HELPER void run_blocks(idx first, idx end, idx phase$0) {
  for (idx block = first; block < end; ++block) {
$1  }
}

void $2(const unsigned long long* args, long long first_block, long long end_block, int phase) {
  run_blocks(first_block, end_block, phase$3);
}
)",
                                          parameters, body_, program_.name, arguments);
    return Substitute("typedef $0 idx;\n#define LANES $1\n#define EACH_LANE(f, x) $2\n$3\n$4",
                      program_.launch.wide_index ? "long long" : "int", lanes_,
                      for_lanes([](int i) { return Substitute("f(x, $0)", i); }), definitions_for(kernel, kCHelpers),
                      kernel);
  }

 private:
  /// Finds what differs from thread to thread, and which of that outlives its stretch and so needs an array.
  void find_private_values() {
    UOpMap<int> stretch_of;
    int stretch = 0;
    for (const UOp& u : program_.code) {
      bool differs = u.dtype() == DType::Void || u.is(Op::Acc) ||
                     (u.is(Op::Special) && u.arg<arg::Special>() == arg::Special::Thread);
      for (const UOp& source : u.src()) {
        if (!private_.contains(source)) continue;
        differs = true;
        if (stretch_of.at(source) != stretch) lasting_.insert(source);
      }
      if (differs && u.is(Op::Range)) fail("internal error: the threads of a block disagree on a loop's trips");
      if (differs) private_.insert(u);
      stretch_of.emplace(u, stretch);
      if (u.is(Op::Range) || u.is(Op::End)) ++stretch;
    }
  }

  std::string new_name(const UOp& u, const char* prefix) {
    return names_[u] = absl::StrCat(prefix, name_counts_[prefix]++);
  }
  [[nodiscard]] const std::string& name(const UOp& u) const { return names_.at(u); }
  [[nodiscard]] c::Value value(const UOp& u) const { return {u, name(u)}; }

  [[nodiscard]] std::string for_lanes(absl::FunctionRef<std::string(int)> text) const {
    std::vector<std::string> all(lanes_);
    for (int i = 0; i < lanes_; ++i) all[i] = text(i);
    return absl::StrJoin(all, ", ");
  }

  void line(const std::string& text) { absl::StrAppend(&body_, std::string(2 * depth_, ' '), text, "\n"); }
  /// A statement that is part of `u`. What all threads share runs once, ahead of their loop.
  void statement(const UOp& u, const std::string& text) {
    if (private_.contains(u)) return stretch_.push_back(text);
    line(text);
  }

  void end_stretch() {
    if (stretch_.empty()) return;
    line(Substitute("for (idx thread = 0; thread < $0; ++thread) {", program_.launch.threads));
    for (const std::string& text : std::exchange(stretch_, {})) line("  " + text);
    line("}");
  }

  void define(const UOp& u, const std::string& expression) {
    const std::string variable = new_name(u, u.is(Op::Acc) ? "acc" : "v");
    if (!lasting_.contains(u)) return statement(u, Substitute("$0 $1 = $2;", type_of(u), variable, expression));
    line(Substitute("$0 $1[$2];", type_of(u), variable, program_.launch.threads));
    statement(u, Substitute("$0 = $1;", names_[u] = variable + "[thread]", expression));
  }

  /// Lane `i` of an index. A ramp is worked out again as a scalar, rather than taken out of its vector.
  [[nodiscard]] std::string index_lane(const UOp& index) const {
    const bool ramp = index.size() > 1 && (index.is(Op::Add) || index.is(Op::Mul)) &&
                      (index.src(0).size() == 1 || index.src(1).size() == 1) && !lasting_.contains(index);
    if (!ramp) return index.is(Op::Iota) ? "i" : value(index).lane();
    return Substitute(index.is(Op::Add) ? "($0 + $1)" : "($0 * $1)", index_lane(index.src(0)),
                      index_lane(index.src(1)));
  }

  /// Added to the pointer rather than to the index, a constant becomes the offset of the instruction.
  [[nodiscard]] std::string address(const UOp& memory, const UOp& index) const {
    if (index.is(Op::Add) && index.src(1).is(Op::Const) && !lasting_.contains(index))
      return Substitute("$0 + $1 + $2", name(memory), name(index.src(0)), name(index.src(1)));
    return Substitute("$0 + $1", name(memory), name(index));
  }

  /// A Load or a Store, or an Await or a Post: an earlier phase has ended before a later one begins, so a mailbox is
  /// plain memory, with room for a whole vector from its first cell on. One thread has all of a block's
  /// memory, so an Atomic, which here only adds, is a plain addition for each lane.
  void print_access(const UOp& u) {
    const bool reads = u.dtype() != DType::Void;
    const UOp& data = reads ? u : u.src(2);
    const UOp& index = u.src(1);
    const UOp& gate = u.src().back();
    const bool always = ir::is_constant(gate, 1);
    const std::string first = index.size() == 1 ? address(u.src(0), index) : "";
    const std::string read = Substitute("READ($0, $1)", type_of(data), first);
    if (index.size() == 1 && reads && always) return define(u, read);
    if (index.size() == 1 && gate.size() > 1 && size_of(data.dtype()) == 4 && data.dtype() != DType::Index) {
      if (reads) return define(u, Substitute("($0)read_words($1, $2)", type_of(u), first, name(gate)));
      return statement(u, Substitute("write_words($0, (f32v)$1, $2);", first, name(data), name(gate)));
    }

    if (reads) define(u, Substitute("($0){0}", type_of(u)));
    const std::string element =
        index.size() == 1 ? Substitute("($0)[i]", first) : Substitute("$0[$1]", name(u.src(0)), index_lane(index));
    const std::string one = Substitute(reads              ? "$1 = $0;"
                                       : u.is(Op::Atomic) ? "$0 += $1;"
                                                          : "$0 = $1;",
                                       element, value(data).lane());
    const std::string all = index.size() > 1   ? "UNROLLED " + one
                            : u.is(Op::Atomic) ? absl::StrCat("{ const int i = 0; ", one, " }")
                            : reads            ? Substitute("$0 = $1;", name(u), read)
                                               : Substitute("WRITE($0, ($1)$2);", first, type_of(data), name(data));
    if (gate.size() == 1) return statement(u, always ? all : Substitute("if ($0) { $1 }", name(gate), all));
    statement(u, Substitute("if (ALL_ON($0)) { $1 } else EACH_ON($0) $2", name(gate), all, one));
  }

  void open_loop(const UOp& range) {
    end_stretch();
    line(Substitute("for (idx $0 = 0; $0 < $1; ++$0) {", new_name(range, "trip"), name(range.src(0))));
    ++depth_;
  }

  /// All of the next values are read before any is written, since one may be another's old value.
  void close_loop(const UOp& end) {
    const UOps& src = end.src();
    for (size_t i = 2; i < src.size(); i += 2)
      statement(end, Substitute("$0 next$1 = $2;", type_of(src[i]), i / 2 - 1, name(src[i + 1])));
    for (size_t i = 2; i < src.size(); i += 2) statement(end, Substitute("$0 = next$1;", name(src[i]), i / 2 - 1));
    end_stretch();
    --depth_;
    line("}");
  }

  /// A value whose lanes are the scalars `lane(0)`, `lane(1)` and so on.
  void define_lanes(const UOp& u, absl::FunctionRef<std::string(int)> lane) {
    if (u.size() == 1) return define(u, lane(0));
    define(u, Substitute(u.dtype() == DType::Bool ? "-($0){$1}" : "($0){$1}", type_of(u),
                         for_lanes([&](int i) { return lane(static_cast<int>(i % u.size())); })));
  }

  /// GCC would build a vector from the lanes of one or two others lane by lane.
  bool define_by_shuffle(const UOp& u) {
    UOps from;
    std::vector<int64_t> places;
    for (int i = 0; i < lanes_; ++i) {
      const int lane = static_cast<int>(i % u.size());
      const UOp& gep = u.is(Op::Gep) ? u : u.src(lane);
      if (u.size() == 1 || !gep.is(Op::Gep)) return false;
      const int64_t number = std::ranges::find(from, gep.src(0)) - from.begin();
      if (number == std::ssize(from)) from.push_back(gep.src(0));
      const auto [first, step] = gep.arg<arg::Lanes>();
      places.push_back(number * lanes_ + first + (u.is(Op::Gep) ? lane * step : 0));
    }
    if (from.size() > 2) return false;
    const int bits = u.dtype() == DType::Bool ? 32 : 8 * size_of(u.dtype());
    const std::string mask = u.dtype() == DType::Index ? "idxv" : Substitute("i$0v", bits);
    define(u, Substitute("SHUFFLE($0, $1, $2, $3)", mask, name(from.front()), name(from.back()),
                         absl::StrJoin(places, ", ")));
    return true;
  }

  void print_node(const UOp& u) {
    if ((u.is(Op::Gep) || u.is(Op::Vectorize)) && define_by_shuffle(u)) return;
    constexpr std::array kSpecialNames = {"thread", "block", "phase"};
    switch (u.op()) {
      case Op::DefineGlobal:
      case Op::DefineVar:
      case Op::Group: return;
      case Op::Const: names_.emplace(u, c_literal(u, type_of(u))); return;
      case Op::Special: names_.emplace(u, kSpecialNames.at(static_cast<size_t>(u.arg<arg::Special>()))); return;
      case Op::After: names_.emplace(u, std::string(name(u.src(0)))); return;
      case Op::DefineLocal:
        return line(Substitute("_Alignas(64) $0 $1[$2];", c::scalar_type(u.dtype()), new_name(u, "local"), u.size()));
      case Op::Acc: return define(u, name(u.src(0)));
      case Op::Range: return open_loop(u);
      case Op::End: return close_loop(u);
      case Op::Load:
      case Op::Store:
      case Op::Atomic:
      case Op::Await:
      case Op::Post: return print_access(u);
      case Op::Fetch: return statement(u, Substitute("__builtin_prefetch($0);", address(u.src(0), u.src(1))));
      case Op::Raise:
        return statement(
            u, Substitute("EACH_ON($0) $1[1] = $2, $1[2] = $3, $1[0] = $4;", value(u.src(1)).vector(), name(u.src(0)),
                          value(u.src(2)).lane(), name(u.src(3)), static_cast<int>(u.arg<arg::Check>().fault)));
      case Op::Iota: return define_lanes(u, [](int i) { return absl::StrCat(i); });
      case Op::Vectorize: return define_lanes(u, [&](int i) { return name(u.src(i)); });
      case Op::Gep:
        return define_lanes(u, [&, lanes = u.arg<arg::Lanes>()](int i) {
          return value(u.src(0)).lane(absl::StrCat(lanes.first + i * lanes.step));
        });
      default:
        if (!is_elementwise(u.op())) fail("internal error: a CPU cannot run ", name_of(u.op()));
        std::vector<c::Value> operands;
        for (const UOp& source : u.src()) operands.push_back(value(source));
        return define(u, c::expression(u, operands));
    }
  }

  const Program& program_;
  int lanes_ = 4;  // Scalars borrow a vector for some ops, and every CPU has one of four floats.
  absl::flat_hash_set<UOp> private_;
  absl::flat_hash_set<UOp> lasting_;
  UOpMap<std::string> names_;
  absl::flat_hash_map<std::string, int> name_counts_;
  std::vector<std::string> stretch_;
  std::string body_;
  size_t depth_ = 2;
};

}  // namespace

std::string render_c(const Program& program) { return CPrinter(program).print(); }

}  // namespace onepass
