#include <absl/strings/str_join.h>

#include <array>

#include "renderer/cuda_helpers.h"
#include "renderer/render.h"

namespace onepass {
namespace {

const char* word_of(int bytes) {
  switch (bytes) {
    case 16: return "uint4";
    case 8: return "uint2";
    case 4: return "unsigned";
    case 2: return "unsigned short";
    default: return "unsigned char";
  }
}

const char* approximation(Op op) {
  switch (op) {
    case Op::Exp: return "approx_exp";
    case Op::Exp2: return "approx_ex2";
    case Op::Exp10: return "__exp10f";
    case Op::Log: return "__logf";
    case Op::Log2: return "__log2f";
    case Op::Log10: return "__log10f";
    case Op::Log1p: return "approx_log1p";
    case Op::Sin: return "__sinf";
    case Op::Cos: return "__cosf";
    case Op::Tan: return "__tanf";
    case Op::Tanh: return "approx_tanh";
    case Op::Sqrt: return "approx_sqrt";
    case Op::Rsqrt: return "approx_rsqrt";
    case Op::Div: return "approx_div";
    default: return nullptr;
  }
}

template <class Enum>
const char* pick(Enum value, std::initializer_list<const char*> texts) {
  return std::data(texts)[static_cast<size_t>(value)];
}

class CudaPrinter final : public Printer {
 public:
  using Printer::Printer;

 private:
  [[nodiscard]] std::span<const Helper> helpers() const override { return kCudaHelpers; }

  [[nodiscard]] bool is_packed(const UOp& u) const override {
    return u.dtype() != DType::Bool && size_of(u.dtype()) < 4 && u.size() * size_of(u.dtype()) >= 4;
  }

  [[nodiscard]] std::string kernel(const std::string& body) const override {
    const LaunchShape& launch = program_.launch;
    const auto declaration = [&](std::string* out, const UOp& u) { out->append(parameter(u)); };
    return absl::StrCat("extern \"C\" __global__ void ",
                        launch.cluster > 1 ? absl::StrCat("__cluster_dims__(", launch.cluster, ", 1, 1) ") : "",
                        "__launch_bounds__(", launch.threads,
                        launch.resident_blocks > 0 ? absl::StrCat(", ", launch.resident_blocks) : "", ")\n",
                        program_.name, "(", absl::StrJoin(program_.params, ", ", declaration), ") {\n", body, "}\n");
  }

  [[nodiscard]] std::string special_expression(const UOp& u, std::span<const std::string> x) const override {
    if (u.dtype() != DType::Float32) return "";
    if (u.is(Op::Cast) && is_half(u.src(0).dtype()) && is_packed(u.src(0))) {
      return absl::StrCat("unpack_", short_name_of(u.src(0).dtype()), "(", name(u.src(0)), ", $)");
    }
    const char* function = u.is(Op::Max)   ? "max_nan"
                           : u.is(Op::Min) ? "min_nan"
                           : u.is_fast()   ? approximation(u.op())
                                           : nullptr;
    return function == nullptr ? "" : absl::StrCat(function, "(", absl::StrJoin(x, ", "), ")");
  }

  bool print_special(const UOp& u) override {
    switch (u.op()) {
      case Op::Special:
        alias(u, pick(u.arg<arg::Special>(), {"((idx)threadIdx.x)", "((idx)blockIdx.x)", "0"}));
        return true;
      case Op::DefineLocal:
        alias(u, absl::StrCat("shared", locals_++));
        line("__shared__ __align__(16) ", type(u.dtype()), " ", name(u), "[", u.size(), "];");
        return true;
      case Op::Peer:
        alias(u, absl::StrCat("((", type(u.dtype()), "*)__cluster_map_shared_rank(", name(u.src(0)), ", ", at(u.src(1)),
                              "))"));
        return true;
      case Op::Barrier:
        line(pick(u.arg<arg::Barrier>(),
                  {"__syncthreads();", "cluster_sync();", "cluster_announce();", "cluster_wait();"}));
        return true;
      case Op::Shuffle:
        define(u, absl::StrCat(pick(u.arg<arg::Shuffle>(), {"__shfl_xor_sync", "__shfl_up_sync", "__shfl_sync"}),
                               "(~0u, ", at(u.src(0), "$"), ", ", at(u.src(1)), ")"));
        return true;
      case Op::Load:
      case Op::Store: return print_vector_access(u);
      case Op::Post:
      case Op::Await: print_mail(u); return true;
      case Op::Div: return print_shared_division(u);
      default: return is_packed(u) && print_words(u);
    }
  }

  bool print_vector_access(const UOp& u) {
    const UOp& data = u.is(Op::Load) ? u : u.src(2);
    const UOp& gate = u.src().back();
    if (data.size() == 1 || u.src(1).size() > 1 || gate.size() > 1) return false;
    const std::string declaration = u.is(Op::Load) ? declare(u) : "";
    line(declaration, when(gate), name_of(u.op()), "<", word_of(u.arg<arg::Access>().lanes * size_of(data.dtype())),
         ">(", name(data), ", ", address(u.src(0), u.src(1)), ");");
    return true;
  }

  bool print_shared_division(const UOp& u) {
    if (u.dtype() != DType::Float32 || u.is_fast() || u.size() == 1 || u.src(1).size() > 1) return false;
    const std::string declaration = declare(u);
    line(declaration, each(u.size()), assign(u, at(u.src(0))), " divide_all(", name(u), ", ", at(u.src(1)), ");");
    return true;
  }

  void print_mail(const UOp& u) {
    const UOp& value = u.is(Op::Post) ? u.src(2) : u;
    const std::string cells = address(u.src(0), u.src(1));
    const char* lane = value.size() == 1 ? "0" : "i";
    if (u.is(Op::Post))
      return line(when(u.src(3)), each(value.size()), "post<", type(value.dtype()), ">(", cells, ", ", lane, ", ",
                  at(value), ");");
    const std::string declaration = declare(u);
    line(declaration, when(u.src(2)), "{ Mail<", type(u.dtype()), ", ", u.size(), "> mail(", cells, "); ",
         each(u.size()), assign(u, absl::StrCat("mail[", lane, "]")), " }");
  }

  /// One word of a packed vector, or of a scalar that fills one.
  [[nodiscard]] std::string word(const UOp& u) const {
    if (u.size() > 1) return absl::StrCat(name(u), ".word[i]");
    return absl::StrCat(size_of(u.dtype()) == 2 ? "0x10001u * (unsigned short)" : "0x1010101u * (unsigned char)",
                        at(u));
  }

  /// What can be done to a packed vector a word at a time.
  bool print_words(const UOp& u) {
    const UOps& src = u.src();
    const char* half = is_half(u.dtype()) ? short_name_of(u.dtype()) : nullptr;
    const int per_word = 4 / size_of(u.dtype());
    std::string value;
    if (u.is(Op::Keep)) {
      value = absl::StrCat("keep(", word(src[0]), ")");
    } else if (u.is(Op::Where) && src[0].size() == 1) {
      value = absl::StrCat(at(src[0]), " ? ", word(src[1]), " : ", word(src[2]));
    } else if (u.is(Op::Gep) && u.arg<arg::Lanes>().step == 1 && u.arg<arg::Lanes>().first % per_word == 0) {
      value = absl::StrCat(name(src[0]), ".word[", u.arg<arg::Lanes>().first / per_word, " + i]");
    } else if (half != nullptr && (u.is(Op::Max) || u.is(Op::Min))) {
      value = absl::StrCat(name_of(u.op()), "_", half, "x2(", word(src[0]), ", ", word(src[1]), ")");
    } else if (u.is(Op::Max) || u.is(Op::Min)) {
      value = absl::StrCat("__v", name_of(u.op()), is_unsigned(u.dtype()) ? "u" : "s", per_word, "(", word(src[0]),
                           ", ", word(src[1]), ")");
    } else if (u.is(Op::Or)) {
      value = absl::StrCat(word(src[0]), " | ", word(src[1]));
    } else if (u.is(Op::Bitcast)) {
      value = word(src[0]);
    } else if (half != nullptr && u.is(Op::Cast)) {
      value = absl::StrCat("round_", half, "x2(", at(src[0], "(2 * i)"), ", ", at(src[0], "(2 * i + 1)"), ")");
    } else {
      return false;
    }
    const std::string declaration = declare(u);
    line(declaration, "EACH(", u.size() / per_word, ") ", name(u), ".word[i] = ", value, ";");
    return true;
  }

  int locals_ = 0;
};

}  // namespace

std::string render_cuda(const Program& program) { return CudaPrinter(program).print(); }

}  // namespace onepass
