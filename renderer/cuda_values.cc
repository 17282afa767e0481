#include "renderer/cuda_values.h"

#include <absl/strings/str_replace.h>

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

CudaValues::CudaValues(const Program& program) {
  for (const UOp& u : program.params) new_name(u, parameter_prefix(u));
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

const char* CudaValues::type(DType dtype) {
  switch (is_float8(dtype) ? DType::UInt8 : dtype) {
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

std::string CudaValues::new_name(const UOp& u, const char* prefix) {
  if (prefix == nullptr) prefix = u.is(Op::Acc) ? "acc" : "v";
  return names_[u] = absl::StrCat(prefix, name_counts_[prefix]++);
}

std::string CudaValues::declare(const UOp& u) {
  if (is_packed(u)) return absl::StrCat("Packed<", type(u.dtype()), ", ", u.size(), "> ", new_name(u), " = {}; ");
  return absl::StrCat(type(u.dtype()), " ", new_name(u),
                      u.size() == 1 ? " = 0; " : absl::StrCat("[", u.size(), "] = {0}; "));
}

std::string CudaValues::assign(const UOp& u, const std::string& value, const std::string& lane) const {
  if (is_packed(u)) return absl::StrCat(name(u), ".set(", lane, ", ", bare(value), ");");
  return absl::StrCat(at(u, lane), " = ", bare(value), ";");
}

bool CudaValues::prints_at_use(const UOp& u, const std::string& expression) const {
  if (u.is(Op::Gep) && u.size() == 1) return true;
  const auto& [count, user] = uses_.at(u);
  if (!(is_elementwise(u.op()) || u.is(Op::Gep)) || count > 1 || is_packed(u) || expression.size() > kLongestInlined ||
      loop_of_.at(u) != loop_of_.at(user) || repeats_operands(user)) {
    return false;
  }
  return is_elementwise(user.op()) ? user.size() == u.size()
                                   : u.size() == 1 && (user.is(Op::Vectorize) || user.is(Op::Load));
}

void CudaValues::define(const UOp& u, const std::string& expression) {
  if (prints_at_use(u, expression)) {
    inlined_.emplace(u, expression);
  } else if (u.size() == 1) {
    line(type(u.dtype()), " ", new_name(u), " = ", bare(expression), ";");
  } else {
    const std::string declaration =
        is_packed(u) ? declare(u) : absl::StrCat(type(u.dtype()), " ", new_name(u), "[", u.size(), "]; ");
    line(declaration, repeated(u.size(), assign(u, in_lane(expression, "i"))));
  }
}

std::string CudaValues::at(const UOp& u, const std::string& lane) const {
  if (const auto found = inlined_.find(u); found != inlined_.end()) return in_lane(found->second, lane);
  return u.size() == 1 ? name(u) : absl::StrCat(name(u), "[", lane, "]");
}

// Added to the pointer rather than to the index, a constant becomes the offset of the instruction.
std::string CudaValues::address(const UOp& memory, const UOp& index) const {
  if (index.is(Op::Add) && index.src(1).is(Op::Const))
    return absl::StrCat(name(memory), " + ", at(index.src(0)), " + ", at(index.src(1)));
  return absl::StrCat(name(memory), " + ", at(index));
}

std::string CudaValues::when(const UOp& gate) const {
  return ir::is_constant(gate, 1) ? "" : absl::StrCat("if (", bare(at(gate)), ") ");
}

}  // namespace onepass
