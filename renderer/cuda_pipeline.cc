#include "renderer/cuda_pipeline.h"

#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include "uop/tensor_map.h"

namespace onepass {
namespace {

// An asm statement lists each register, so no template can serve every number of columns.
constexpr const char* kLeftInShared = R"(template <int kRightTransposed, int kLeftTransposed>
HELPER void wgmma_$0(float (&d)[$1], unsigned long long a, unsigned long long b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n$2k16.f32.$0.$0 {$3}, $5, $6, 1, 1, 1, $7;"
    : $4
    : "l"(a), "l"(b), "n"(kLeftTransposed), "n"(kRightTransposed) : "memory");
}
)";
constexpr const char* kLeftInRegisters = R"(template <int kRightTransposed>
HELPER void wgmma_$0(float (&d)[$1], const Packed<half_bits, 8>& a, unsigned long long b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n$2k16.f32.$0.$0 {$3}, {$5}, $6, 1, 1, 1, $7;"
    : $4
    : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "l"(b), "n"(kRightTransposed) : "memory");
}
)";

std::string wgmma_helper(DType factor, int sums, bool left_in_shared) {
  int operands = 0;
  const auto next = [&](int count) {
    std::string places;
    for (int i = 0; i < count; ++i) absl::StrAppend(&places, i > 0 ? ", %" : "%", operands++);
    return places;
  };
  const std::array places = {next(sums), next(left_in_shared ? 1 : 4), next(1), next(left_in_shared ? 2 : 1)};
  std::string outputs;
  for (int i = 0; i < sums; ++i) absl::StrAppend(&outputs, i > 0 ? ", " : "", "\"+f\"(d[", i, "])");
  return absl::Substitute(left_in_shared ? kLeftInShared : kLeftInRegisters, short_name_of(factor), sums, 2 * sums,
                          places[0], outputs, places[1], places[2], places[3]);
}

}  // namespace

bool CudaPipeline::print(const UOp& u) {
  CudaValues& v = values_;
  switch (u.op()) {
    case Op::Range:
      if (!is_producer_branch(u)) return false;
      open_branch();
      break;
    case Op::End:
      if (!is_producer_branch(u.src(0))) return false;
      close_branch();
      break;
    case Op::Barrier: return has_branched_ && print_barrier(u.arg<arg::Barrier>());
    case Op::Mbarrier: {
      const std::string name = v.new_name(u, "barriers");
      v.line("__shared__ long long ", name, "[", u.size(), "]; init_barriers(", name, ", ", u.arg<arg::Id>().value,
             ");");
      break;
    }
    case Op::Arrive: print_arrive(u); break;
    case Op::Wait: v.line("wait_for_phase(", v.address(u.src(0), u.src(1)), ", ", v.at(u.src(2)), ");"); break;
    case Op::TensorMap: print_map(u); break;
    case Op::FetchBox: print_box(u); break;
    case Op::Descriptor: v.alias(u, descriptor(u)); break;
    case Op::Wmma:
      if (!is_warpgroup_product(u)) return false;
      print_product(u);
      break;
    case Op::Finish:
      v.line(std::exchange(has_open_batch_, false) ? "end_products(); " : "", "await_products<", u.arg<arg::Id>().value,
             ">();");
      break;
    case Op::After:
      if (!u.src(1).is(Op::Finish)) return false;
      v.line("hold_sums(", v.name(u.src(0)), ");");
      v.alias(u, v.name(u.src(0)));
      break;
    default: return false;
  }
  return true;
}

bool CudaPipeline::print_barrier(arg::Barrier kind) {
  switch (kind) {
    case arg::Barrier::Block: values_.line("sync_consumers<", launch_.threads, ">();"); return true;
    case arg::Barrier::TakeTurn:
      if (!std::exchange(has_turns_, true))
        values_.line("const Turns<", launch_.threads / kWarpgroupThreads, "> turns;");
      values_.line("turns.take();");
      return true;
    case arg::Barrier::PassTurn: values_.line("turns.pass();"); return true;
    default: return false;
  }
}

// Kernels with one source share all that the host knows of them, so the source must say what the map is made of.
void CudaPipeline::print_map(const UOp& u) {
  const auto name = [&](std::string* out, const UOp& source) { out->append(values_.name(source)); };
  absl::StrAppend(&parameters_, ",\n    const __grid_constant__ TensorMap ", values_.new_name(u, "map"), " /* ",
                  u.arg<arg::Id>().value, " lines of ", absl::StrJoin(u.src(), ", ", name), " */");
}

void CudaPipeline::print_box(const UOp& u) {
  const auto coordinate = [&](std::string* out, const UOp& x) { absl::StrAppend(out, "(int)", values_.at(x)); };
  values_.line("fetch_box<", u.arg<arg::Id>().value != 0 ? launch_.cluster : 1, ">(",
               values_.address(u.src(0), u.src(1)), ", ", values_.name(u.src(2)), ", ",
               values_.address(u.src(3), u.src(4)), ", {",
               absl::StrJoin(std::span(u.src()).subspan(5), ", ", coordinate), "});");
}

void CudaPipeline::print_arrive(const UOp& u) {
  CudaValues& v = values_;
  const UOp& barriers = u.src(0);
  const int64_t bytes = u.arg<arg::Id>().value;
  v.line(v.when(u.src(2)),
         barriers.is(Op::Peer)
             ? absl::StrCat("arrive_at_peer(", v.address(barriers.src(0), u.src(1)), ", ", v.at(barriers.src(1)))
         : bytes > 0 ? absl::StrCat("announce_bytes(", v.address(barriers, u.src(1)), ", ", bytes)
                     : absl::StrCat("arrive_here(", v.address(barriers, u.src(1))),
         ");");
}

// Those of one stage then differ by constants.
std::string CudaPipeline::descriptor(const UOp& u) const {
  const UOp& index = u.src(1);
  const bool has_offset = index.is(Op::Add) && index.src(1).is(Op::Const);
  return absl::StrCat("describe<", u.arg<arg::Panels>().lines * kLineBytes, ">(", values_.name(u.src(0)), ", ",
                      values_.at(has_offset ? index.src(0) : index), ", ", has_offset ? values_.at(index.src(1)) : "0",
                      ")");
}

// The instruction adds in place. The copy that a chain of them begins with costs nothing.
void CudaPipeline::print_product(const UOp& u) {
  CudaValues& v = values_;
  const UOp& sums = u.src(2);
  v.define(u, v.at(sums, "$"));
  if (!is_warpgroup_product(sums)) v.line("begin_products(", v.name(u), ");");
  const auto order = [](const UOp& factor) { return factor.arg<arg::Panels>().transposed ? 1 : 0; };
  const bool left_in_shared = u.src(0).is(Op::Descriptor);
  v.line("wgmma_", short_name_of(u.src(1).dtype()), "<", order(u.src(1)),
         left_in_shared ? absl::StrCat(", ", order(u.src(0))) : "", ">(", v.name(u), ", ", v.name(u.src(0)), ", ",
         v.name(u.src(1)), ");");
  has_open_batch_ = true;
  products_.emplace(u.src(1).dtype(), u.size(), left_in_shared);
}

void CudaPipeline::open_branch() {
  values_.line(launch_.cluster > 1 ? "cluster_sync();" : "__syncthreads();");
  values_.line("if (warp_number() >= ", launch_.threads / kWarpLanes, ") {");
  values_.indent();
  if (launch_.trades_registers()) values_.line("give_registers<", kProducerRegisters, ">();");
  values_.line("if (warp_number() > ", launch_.threads / kWarpLanes, " || !is_elected()) return;");
}

void CudaPipeline::close_branch() {
  values_.line("return;");
  values_.outdent();
  values_.line("}");
  if (launch_.trades_registers()) values_.line("take_registers<", launch_.consumer_registers(), ">();");
  has_branched_ = true;
}

std::string CudaPipeline::helpers() const {
  std::string text;
  for (const auto& form : products_) text += std::apply(wgmma_helper, form);
  return text;
}

}  // namespace onepass
