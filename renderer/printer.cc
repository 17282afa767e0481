#include "renderer/printer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <array>

#include "renderer/expressions.h"
#include "uop/build.h"
#include "uop/fail.h"

namespace onepass {
namespace {

constexpr size_t kLongestInlined = 160;

std::string in_lane(const std::string& text, const std::string& lane) {
  return absl::StrReplaceAll(text, {{"$", lane}});
}

}  // namespace

std::string definitions_for(const std::string& source, std::span<const Helper> helpers) {
  std::string preamble;
  for (const std::span<const Helper> all : {expression_helpers(), helpers}) {
    for (auto helper = all.rbegin(); helper != all.rend(); ++helper) {
      if (absl::StrContains(source, helper->name) || absl::StrContains(preamble, helper->name)) {
        preamble = absl::StrCat(helper->definition, "\n", preamble);
      }
    }
  }
  return preamble;
}

Printer::Printer(const Program& program) : program_(program) {
  std::vector<UOp> open_loops = {UOp()};
  for (const UOp& u : program.code) {
    if (u.is(Op::Range)) open_loops.push_back(u);
    loop_of_.emplace(u, open_loops.back());
    if (u.is(Op::End)) open_loops.pop_back();
    for (const UOp& source : u.src()) {
      Use& use = uses_[source];
      use = {use.count + 1, u};
    }
  }
}

std::string Printer::print() {
  constexpr std::array kGlobalNames = {"in", "out", "mailbox", "fault"};
  for (const UOp& u : program_.params) {
    new_name(u, u.is(Op::DefineVar) ? name_of(u.arg<arg::Var>().role)
                                    : kGlobalNames.at(static_cast<size_t>(u.arg<arg::Global>().use)));
  }
  for (const UOp& u : program_.code) {
    if (!print_special(u)) print_node(u);
  }
  const std::string source = kernel(body_);
  const std::string preamble = definitions_for(source, helpers());
  return absl::StrCat("typedef ", program_.launch.wide_index ? "long long" : "int", " idx;\n", preamble, "\n", source);
}

const char* Printer::type(DType dtype) const {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::UInt8: return "unsigned char";
    case DType::Int8: return "signed char";
    case DType::Int16: return "short";
    case DType::Int32: return "int";
    case DType::UInt32: return "unsigned";
    case DType::Int64: return "long long";
    case DType::Float16:
    case DType::BFloat16: return "half_bits";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    case DType::Index: return "idx";
    default: fail("internal error: a kernel holds ", name_of(dtype));
  }
}

std::string Printer::parameter(const UOp& u) const {
  if (u.is(Op::DefineVar)) return absl::StrCat(type(u.dtype()), " ", name(u));
  const auto& global = u.arg<arg::Global>();
  const bool reads = global.use == arg::Global::Use::Read;
  const bool alone = !global.aliased && (reads || global.use == arg::Global::Use::Write);
  return absl::StrCat(reads ? "const " : "", type(u.dtype()), alone ? "* __restrict__ " : "* ", name(u));
}

std::string Printer::new_name(const UOp& u, const char* prefix) {
  if (prefix == nullptr) prefix = u.is(Op::Acc) ? "acc" : "v";
  return names_[u] = absl::StrCat(prefix, name_counts_[prefix]++);
}

std::string Printer::declare(const UOp& u) {
  if (is_packed(u)) return absl::StrCat("Packed<", type(u.dtype()), ", ", u.size(), "> ", new_name(u), " = {}; ");
  return absl::StrCat(type(u.dtype()), " ", new_name(u),
                      u.size() == 1 ? " = 0; " : absl::StrCat("[", u.size(), "] = {0}; "));
}

std::string Printer::assign(const UOp& u, const std::string& value, const std::string& lane) const {
  if (is_packed(u)) return absl::StrCat(name(u), ".set(", lane, ", ", bare(value), ");");
  return absl::StrCat(at(u, lane), " = ", bare(value), ";");
}

bool Printer::prints_at_use(const UOp& u, const std::string& expression) const {
  if (u.is(Op::Gep) && u.size() == 1) return true;
  const auto& [count, user] = uses_.at(u);
  if (!(is_elementwise(u.op()) || u.is(Op::Gep)) || count > 1 || is_packed(u) || expression.size() > kLongestInlined ||
      loop_of_.at(u) != loop_of_.at(user) || repeats_operands(user)) {
    return false;
  }
  return is_elementwise(user.op()) ? user.size() == u.size()
                                   : u.size() == 1 && (user.is(Op::Vectorize) || user.is(Op::Load));
}

void Printer::define(const UOp& u, const std::string& expression) {
  if (prints_at_use(u, expression)) {
    inlined_.emplace(u, expression);
  } else if (u.size() == 1) {
    line(type(u.dtype()), " ", new_name(u), " = ", bare(expression), ";");
  } else {
    const std::string declaration =
        is_packed(u) ? declare(u) : absl::StrCat(type(u.dtype()), " ", new_name(u), "[", u.size(), "]; ");
    line(declaration, each(u.size()), assign(u, in_lane(expression, "i")));
  }
}

std::string Printer::at(const UOp& u, const std::string& lane) const {
  if (const auto found = inlined_.find(u); found != inlined_.end()) return in_lane(found->second, lane);
  return u.size() == 1 ? name(u) : absl::StrCat(name(u), "[", lane, "]");
}

// Added to the pointer rather than to the index, a constant becomes the offset of the instruction.
std::string Printer::address(const UOp& memory, const UOp& index) const {
  if (index.is(Op::Add) && index.src(1).is(Op::Const))
    return absl::StrCat(name(memory), " + ", at(index.src(0)), " + ", at(index.src(1)));
  return absl::StrCat(name(memory), " + ", at(index));
}

std::string Printer::when(const UOp& gate) const {
  return ir::is_constant(gate, 1) ? "" : absl::StrCat("if (", bare(at(gate)), ") ");
}

std::string Printer::expression(const UOp& u) const {
  std::vector<std::string> operands;
  for (const UOp& source : u.src()) operands.push_back(at(source, "$"));
  const std::string special = special_expression(u, operands);
  return special.empty() ? c_expression(u, operands, type(u.dtype()), type(u.src(0).dtype())) : special;
}

// One element at a time; a dialect has its own form for a whole vector under one gate.
void Printer::print_access(const UOp& u) {
  const UOp& index = u.src(1);
  const UOp& data = u.is(Op::Load) ? u : u.src(2);
  const int64_t lanes = std::max(data.size(), index.size());
  const std::string element = index.size() > 1
                                  ? absl::StrCat(name(u.src(0)), "[", at(index), "]")
                                  : absl::StrCat("*(", address(u.src(0), index), lanes > 1 ? " + i)" : ")");
  const std::string declaration = u.is(Op::Load) ? declare(u) : "";
  // A gate that all lanes share stays outside their loop: inside it, GCC 12 vectorises it into a mask that is never on.
  const UOp& gate = u.src().back();
  line(declaration, gate.size() == 1 ? when(gate) + each(lanes) : each(lanes) + when(gate),
       u.is(Op::Load) ? assign(u, element) : absl::StrCat(element, " = ", at(data), ";"));
}

// All of the next values are read before any is written, since one may be another's old value.
void Printer::close_loop(const UOp& end) {
  const UOps& src = end.src();
  const auto next = [&](const UOp& acc, const auto& lane) {
    return absl::StrCat("next_", name(acc), acc.size() == 1 ? "" : absl::StrCat("[", lane, "]"));
  };
  for (size_t i = 2; i < src.size(); i += 2) {
    line(type(src[i].dtype()), " ", next(src[i], src[i].size()), "; ", each(src[i].size()), next(src[i], "i"), " = ",
         at(src[i + 1]), ";");
  }
  for (size_t i = 2; i < src.size(); i += 2) line(each(src[i].size()), assign(src[i], next(src[i], "i")));
  --depth_;
  line("}");
}

void Printer::print_node(const UOp& u) {
  switch (u.op()) {
    case Op::DefineGlobal:
    case Op::DefineVar:
    case Op::Group: return;
    case Op::Const: return alias(u, c_literal(u, type(u.dtype())));
    case Op::After: return alias(u, name(u.src(0)));
    case Op::Iota: inlined_.emplace(u, "((idx)$)"); return;
    case Op::Keep:
    case Op::Acc: return define(u, at(u.src(0), "$"));
    case Op::Load:
    case Op::Store: return print_access(u);
    case Op::End: return close_loop(u);
    case Op::Raise:
      return line(each(u.src(1).size()), when(u.src(1)), "*", name(u.src(0)), " = ",
                  static_cast<int>(u.arg<arg::Fault>()), ";");
    case Op::Range: {
      const std::string trip = new_name(u, "trip");
      line("LOOP (idx ", trip, " = 0; ", trip, " < ", at(u.src(0)), "; ++", trip, ") {");
      ++depth_;
      return;
    }
    case Op::Gep: {
      const auto [first, step] = u.arg<arg::Lanes>();
      return define(u, at(u.src(0), u.size() == 1 ? absl::StrCat(first)
                                                  : absl::StrCat("(", first, step > 0 ? " + $)" : " - $)")));
    }
    case Op::Vectorize:
      if (std::equal(u.src().begin() + 1, u.src().end(), u.src().begin())) return define(u, at(u.src(0)));
      line(declare(u));
      for (size_t i = 0; i < u.src().size(); ++i) line(assign(u, at(u.src(i)), absl::StrCat(i)));
      return;
    default:
      if (!is_elementwise(u.op())) fail("internal error: this device cannot print ", name_of(u.op()));
      return define(u, expression(u));
  }
}

}  // namespace onepass
