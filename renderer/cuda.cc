#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>

#include "renderer/cuda_elementwise.h"
#include "renderer/cuda_helpers.h"
#include "renderer/cuda_pipeline.h"
#include "renderer/cuda_values.h"
#include "renderer/render.h"
#include "uop/tensor_map.h"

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

template <class Enum>
const char* pick(Enum value, std::initializer_list<const char*> texts) {
  return std::data(texts)[static_cast<size_t>(value)];
}

class CudaPrinter : CudaValues {
 public:
  explicit CudaPrinter(const Program& program) : CudaValues(program), program_(program), pipeline_(program, *this) {
    for (const UOp& u : program.code) {
      if (!u.is(Op::Fetch) && !u.is(Op::Fragment)) in_registers_.insert(u.src().begin(), u.src().end());
    }
  }

  std::string print() {
    if (program_.lets_next_start) line("start_next_kernel();");
    if (program_.counts_launches) line("const unsigned launch = begin_launch(", mailbox(), ");");
    for (size_t i = 0; i < program_.code.size(); ++i) {
      if (i == program_.early_nodes) line("await_previous_kernel();");
      print_node(program_.code[i]);
    }
    if (program_.counts_launches) line("end_launch(", mailbox(), ", launch);");
    const LaunchShape& launch = program_.launch;
    const auto parameter = [&](std::string* out, const UOp& u) {
      absl::StrAppend(out, parameter_type(u, type(u.dtype())), " ", name(u));
    };
    const std::string head = absl::StrCat(
        "extern \"C\" __global__ void ",
        launch.cluster > 1 ? absl::StrCat("__cluster_dims__(", launch.cluster, ", 1, 1) ") : "", "__launch_bounds__(",
        launch.launched_threads(), launch.resident_blocks > 0 ? absl::StrCat(", ", launch.resident_blocks) : "", ")\n");
    const std::string kernel =
        absl::StrCat(pipeline_.helpers(), program_.is_member ? "__device__ __forceinline__ void " : head, program_.name,
                     program_.is_member ? "(uint3 blockIdx, " : "(", absl::StrJoin(program_.params, ", ", parameter),
                     pipeline_.parameters(), ") {\n", body(), "}\n");
    return absl::StrCat("typedef ", launch.wide_index ? "long long" : "int", " idx;\n",
                        definitions_for(kernel, kCudaHelpers), "\n", kernel);
  }

 private:
  [[nodiscard]] std::string mailbox() const {
    return name(*std::ranges::find_if(program_.params, [](const UOp& u) {
      return u.is(Op::DefineGlobal) && u.arg<arg::Global>().use == arg::Global::Use::Mailbox;
    }));
  }

  void print_node(const UOp& u) {
    if (pipeline_.print(u)) return;
    if (u.dtype() != DType::Void && is_packed(u) && print_words(*this, u)) return;
    switch (u.op()) {
      case Op::DefineGlobal:
      case Op::DefineVar:
      case Op::Group: return;
      case Op::Const: return alias(u, c_literal(u, type(u.dtype())));
      case Op::Iota: return alias(u, "((idx)$)");
      case Op::Special:
        return alias(u, pick(u.arg<arg::Special>(), {"((idx)threadIdx.x)", "((idx)blockIdx.x)", "0", "0"}));
      case Op::After:
        return alias(u, u.dtype() == u.src(0).dtype() ? name(u.src(0))
                                                      : absl::StrCat("((", type(u.dtype()), "*)", name(u.src(0)), ")"));
      case Op::DefineLocal: return print_local(u);
      case Op::Peer:
        return alias(u, absl::StrCat("((", type(u.dtype()), "*)__cluster_map_shared_rank(", name(u.src(0)), ", ",
                                     at(u.src(1)), "))"));
      case Op::Barrier:
        if (u.arg<arg::Barrier>() == arg::Barrier::Delivery) return line("inbox.receive(", at(u.src(0)), ");");
        if (u.arg<arg::Barrier>() == arg::Barrier::Announce && std::ranges::any_of(program_.code, is_sent_to))
          line("Inbox inbox;");
        return line(pick(u.arg<arg::Barrier>(),
                         {"__syncthreads();", "cluster_sync();", "cluster_announce();", "cluster_wait();"}));
      case Op::Shuffle:
        return define(u, absl::StrCat(pick(u.arg<arg::Shuffle>(), {"__shfl_xor_sync", "__shfl_up_sync", "__shfl_sync"}),
                                      "(~0u, ", at(u.src(0), "$"), ", ", at(u.src(1)), ")"));
      case Op::WarpFold:
        return define(u, absl::StrCat("__reduce_", pick(u.arg<arg::Atomic>(), {"add", "max", "min", "or"}),
                                      "_sync(~0u, ", at(u.src(0), "$"), ")"));
      case Op::Keep:
      case Op::Acc: return define(u, at(u.src(0), "$"));
      case Op::Range: return open_loop(u);
      case Op::End: return close_loop(u);
      case Op::Load: return in_registers_.contains(u) ? print_access(u) : void();
      case Op::Store: return print_access(u);
      case Op::Atomic: return print_atomic(u);
      case Op::Fetch:
        return line("fetch<", u.src(2).size() * size_of(u.src(2).dtype()), ">(", address(u.src(0), u.src(1)), ", ",
                    source_of(u.src(2)), ", ", at(u.src(2).src(2)), ");");
      case Op::Settle: return line("settle<", u.arg<arg::Id>().value, ">();");
      case Op::Fragment:
        return print_call(u, u.arg<arg::Id>().value == 0 ? "load_fragment" : "load_transposed", source_of(u.src(0)));
      case Op::Wmma:
        return print_call(u, absl::StrCat("wmma_", short_name_of(u.src(0).dtype())),
                          absl::StrCat(name(u.src(0)), ", ", name(u.src(1)), ", ", name(u.src(2))));
      case Op::Post:
      case Op::Await: return print_mail(u);
      case Op::Raise: {
        const std::string& record = name(u.src(0));
        return line(each(std::max(u.src(1).size(), u.src(2).size())), when(u.src(1)), record, "[1] = ", at(u.src(2)),
                    ", ", record, "[2] = ", at(u.src(3)), ", ", record,
                    "[0] = ", static_cast<int>(u.arg<arg::Check>().fault), ";");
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
      default: return print_elementwise(*this, u);
    }
  }

  void print_local(const UOp& u) {
    const std::string array = absl::StrCat(type(u.dtype()), " ", new_name(u, "shared"));
    const int requested = program_.launch.requested_shared_bytes;
    if (u.arg<arg::Id>().value == kRequestedLocal)
      return line("extern __shared__ __align__(", program_.launch.has_producer ? kPanelAlignment : 128, ") ", array,
                  "[];  // ", requested, " bytes");
    line("__shared__ __align__(16) ", array, "[", u.size(), "];");
  }

  [[nodiscard]] std::string source_of(const UOp& load) const { return address(load.src(0), load.src(1)); }

  /// A helper that fills in its first argument.
  void print_call(const UOp& u, const std::string& helper, const std::string& arguments) {
    const std::string declaration = declare(u);
    line(declaration, helper, "(", name(u), ", ", arguments, ");");
  }

  void open_loop(const UOp& range) {
    const std::string trip = new_name(range, "trip");
    line("LOOP (idx ", trip, " = 0; ", trip, " < ", at(range.src(0)), "; ++", trip, ") {");
    indent();
  }

  // All of the next values are read before any is written, since one may be another's old value.
  void close_loop(const UOp& end) {
    const UOps& src = end.src();
    const auto next = [&](const UOp& acc, const auto& lane) {
      return absl::StrCat("next_", name(acc), acc.size() == 1 ? "" : absl::StrCat("[", lane, "]"));
    };
    const auto in_lanes = [](const UOp& acc, const std::string& statement) {
      return acc.size() == 1 ? statement : repeated(acc.size(), statement);
    };
    for (size_t i = 2; i < src.size(); i += 2) {
      line(type(src[i].dtype()), " ", next(src[i], src[i].size()), "; ",
           in_lanes(src[i], absl::StrCat(next(src[i], "i"), " = ", at(src[i + 1]), ";")));
    }
    for (size_t i = 2; i < src.size(); i += 2) line(in_lanes(src[i], assign(src[i], next(src[i], "i"))));
    outdent();
    line("}");
  }

  /// A whole vector under one gate moves in words; anything else, one element at a time.
  void print_access(const UOp& u) {
    const UOp& data = u.is(Op::Load) ? u : u.src(2);
    const UOp& index = u.src(1);
    const UOp& gate = u.src().back();
    if (const UOp& peer = u.src(0); is_sent_to(peer)) {
      return line(when(gate), each(data.size()), "inbox.send<", type(data.dtype()), ">(", address(peer.src(0), index),
                  data.size() > 1 ? " + i, " : ", ", at(peer.src(1)), ", ", at(data), ");");
    }
    const std::string declaration = u.is(Op::Load) ? declare(u) : "";
    if (data.size() > 1 && index.size() == 1 && gate.size() == 1) {
      return line(declaration, when(gate), name_of(u.op()), "<",
                  word_of(u.arg<arg::Access>().lanes * size_of(data.dtype())), ">(", name(data), ", ",
                  address(u.src(0), index), ");");
    }
    const int64_t lanes = std::max(data.size(), index.size());
    const std::string element = index.size() > 1
                                    ? absl::StrCat(name(u.src(0)), "[", at(index), "]")
                                    : absl::StrCat("*(", address(u.src(0), index), lanes > 1 ? " + i)" : ")");
    line(declaration, gate.size() == 1 ? when(gate) + each(lanes) : each(lanes) + when(gate),
         u.is(Op::Load) ? assign(u, element) : absl::StrCat(element, " = ", at(data), ";"));
  }

  // CUDA adds 64-bit integers only as unsigned ones.
  void print_atomic(const UOp& u) {
    const auto kind = u.arg<arg::Atomic>();
    const bool as_unsigned = u.src(2).dtype() == DType::Int64 && (kind == arg::Atomic::Add || kind == arg::Atomic::Or);
    line(when(u.src(3)), pick(kind, {"atomicAdd", "atomicMax", "atomicMin", "atomicOr"}), "((",
         as_unsigned ? "unsigned long long" : type(u.src(2).dtype()), "*)(", address(u.src(0), u.src(1)), "), ",
         at(u.src(2)), ");");
  }

  void print_mail(const UOp& u) {
    const UOp& value = u.is(Op::Post) ? u.src(2) : u;
    const std::string cells = address(u.src(0), u.src(1)) + (program_.counts_launches ? ", launch" : ", 1");
    const char* lane = value.size() == 1 ? "0" : "i";
    if (u.is(Op::Post))
      return line(when(u.src(3)), each(value.size()), "post<", type(value.dtype()), ">(", cells, ", ", lane, ", ",
                  at(value), ");");
    const std::string declaration = declare(u);
    line(declaration, when(u.src(2)), "{ Mail<", type(u.dtype()), ", ", u.size(), "> mail(", cells, "); ",
         each(u.size()), assign(u, absl::StrCat("mail[", lane, "]")), " }");
  }

  const Program& program_;
  CudaPipeline pipeline_;
  absl::flat_hash_set<UOp> in_registers_;  // A Fetch or a Fragment is one instruction with its Load.
};

}  // namespace

std::string render_cuda(const Program& program) { return CudaPrinter(program).print(); }

}  // namespace onepass
