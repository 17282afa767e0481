#include "device/sim/kernel.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <map>

#include "device/sim/elementwise.h"
#include "device/sim/tensor_cores.h"
#include "uop/build.h"
#include "uop/tensor_core.h"
#include "uop/walk.h"

namespace onepass::sim {
namespace {

using Use = arg::Global::Use;

constexpr bool is_leaf(Op op) {
  return op <= Op::Iota || op == Op::Special || op == Op::DefineLocal || op == Op::Mbarrier;
}

/// `lanes` of the lanes of `vector`, where they lie.
Operand select(Operand vector, arg::Lanes which, int lanes) {
  vector.offset += which.first * vector.lane_step;
  vector.lane_step = lanes == 1 ? 0 : which.step * vector.lane_step;
  vector.lanes = lanes;
  return vector;
}

bool suits_producer(const Instruction& i) {
  constexpr std::array kOps = {Op::Range, Op::End, Op::Wait, Op::Arrive, Op::FetchBox};
  return (i.loop != nullptr || std::ranges::count(kOps, i.op) > 0) && i.target.index.threads <= 1;
}

/// Turns nodes into instructions. Those that only rename a value or a memory (Gep, Keep, After, Peer) need none.
class Decoder {
 public:
  Decoder(const Program& program, Kernel& kernel) : program_(program), kernel_(kernel) {}

  void run() {
    // Leaves first: they are in scope everywhere.
    for (const bool leaves : {true, false}) {
      for (position_ = 0; position_ < static_cast<int>(program_.code.size()); ++position_) {
        if (is_leaf(node().op()) != leaves) continue;
        Value value = decode(node());
        value.scope = scopes_.back().id;
        value.position = position_;
        values_[node()] = value;
      }
    }
    if (scopes_.size() > 1) kernel_.fail("a range has no end");
    assign_registers();
  }

 private:
  /// What a node stands for: a value; or an array, with the rank of a peer; or nothing, if it is an effect.
  struct Value {
    Operand operand;
    int array = -1;
    int scope = 0;
    /// Sums that a warpgroup may still be adding to: the position of the node after which a Finish ends that.
    int under_way = -1;
    int position = 0;
  };
  /// A run of registers, and the instructions from the first that writes it to the last that needs it.
  struct Slot {
    int size;
    size_t depth;
    size_t first;
    size_t last;
  };
  /// The kernel, or a loop that is still open.
  struct Scope {
    int id;
    UOp range;
    size_t start;
    std::vector<int> outer_slots;  ///< Those that every trip needs again.
  };

  [[nodiscard]] const UOp& node() const { return program_.code[position_]; }
  [[nodiscard]] int lanes() const { return static_cast<int>(node().size()); }

  template <class... Parts>
  void require(bool holds, const Parts&... parts) const {
    if (!holds) kernel_.fail("instruction ", position_, " (", name_of(node().op()), ") ", parts...);
  }

  Value decode(const UOp& u) {
    const int threads = kernel_.shape.threads;
    switch (u.op()) {
      case Op::DefineGlobal:
        return declare(
            {.name = absl::StrCat("argument ", argument()), .argument = argument(), .use = u.arg<arg::Global>().use});
      case Op::DefineLocal:
        require(u.arg<arg::Id>().value != kRequestedLocal ||
                    u.size() * size_of(u.dtype()) == kernel_.shape.requested_shared_bytes,
                "is not the size that the kernel asks for");
        return declare({.name = absl::StrCat("shared memory ", u.arg<arg::Id>().value),
                        .shared_bytes = static_cast<size_t>(u.size() * size_of(u.dtype()))});
      case Op::Peer: return peer(u);
      case Op::Const:
      case Op::Iota: return {emit(allocate(lanes(), 1)).result};
      case Op::DefineVar: emit(allocate(1, 1)).link = argument(); return {kernel_.code.back().result};
      case Op::Special: return {emit(allocate(1, u.arg<arg::Special>() == arg::Special::Thread ? threads : 1)).result};
      case Op::Keep: return find(u.src(0));
      case Op::After: return after(u);
      case Op::Gep: return {gep(u)};
      case Op::Vectorize: return {vectorize(u)};
      case Op::Acc:
        return {.operand = copy(allocate(lanes(), threads), value(u.src(0), lanes())), .under_way = end_of_products(u)};
      case Op::Range: return {open_loop(u)};
      case Op::End: close_loop(u); return {};
      case Op::Shuffle:
        return {emit(allocate(lanes(), threads), {value(u.src(0), lanes()), value(u.src(1), lanes())}).result};
      case Op::WarpFold:
        require(u.dtype() == DType::Int32 && lanes() == 1, "needs one int32");
        return {emit(allocate(1, threads), {value(u.src(0), 1)}).result};
      case Op::Load:
      case Op::Store:
      case Op::Fetch:
      case Op::Atomic:
      case Op::Post:
      case Op::Await:
      case Op::Raise: return {access(u)};
      case Op::Fragment:
        require(is_plain_wide_load(u.src(0), true) && is_half(u.dtype()), "needs 8 16-bit floats from shared memory");
        return {emit(allocate(lanes(), threads), {value(u.src(0))}).result};
      case Op::Wmma: return is_warpgroup_product(u) ? multiply_panels(u) : Value{multiply(u)};
      case Op::Descriptor: return {value(u.src(1), 1), shared_array(u.src(0))};
      case Op::TensorMap: return find(u.src(0));
      case Op::FetchBox: fetch_box(u); return {};
      case Op::Mbarrier:
        return declare({.name = absl::StrCat("the barriers for ", u.arg<arg::Id>().value, " arrivals"),
                        .shared_bytes = u.size() * sizeof(Bits),
                        .arrivals = static_cast<int>(u.arg<arg::Id>().value)});
      case Op::Arrive:
      case Op::Wait: signal(u); return {};
      case Op::Finish:
      case Op::Settle: emit({}); return {};
      case Op::Barrier:
        if (u.arg<arg::Barrier>() == arg::Barrier::Delivery) {
          emit({}, {value(u.src(0), 1)});
        } else {
          emit({});
        }
        return {};
      case Op::Group: return {};
      default: return {elementwise(u)};
    }
  }

  [[nodiscard]] int argument() const {
    const auto found = std::find(program_.params.begin(), program_.params.end(), node());
    require(found != program_.params.end(), "is not among the parameters");
    return static_cast<int>(found - program_.params.begin());
  }

  [[nodiscard]] Value find(const UOp& source) const {
    const auto found = values_.find(source);
    require(found != values_.end(), "comes before its source, a ", name_of(source.op()));
    const Value& value = found->second;
    const bool open = std::any_of(scopes_.begin(), scopes_.end(), [&](const Scope& s) { return s.id == value.scope; });
    require(open || value.operand.slot < 0, "uses a ", name_of(source.op()), " from a loop that has ended");
    return value;
  }

  [[nodiscard]] Operand value(const UOp& source) const {
    require(find(source).under_way < 0, "reads the sums of a warpgroup before a Finish has waited for them");
    return registers_of(source);
  }

  [[nodiscard]] Operand registers_of(const UOp& source) const {
    const Value found = find(source);
    require(found.array < 0 && found.operand.slot >= 0, "needs a value, not a ", name_of(source.op()));
    return found.operand;
  }

  /// A value that broadcasts to `lanes`.
  [[nodiscard]] Operand value(const UOp& source, int lanes) const {
    const Operand operand = value(source);
    require(operand.lanes == 1 || operand.lanes == lanes, "needs 1 or ", lanes, " lanes, not ", operand.lanes);
    return operand;
  }

  Value declare(Array array) {
    kernel_.arrays.push_back(std::move(array));
    return {.array = static_cast<int>(kernel_.arrays.size()) - 1};
  }

  [[nodiscard]] int shared_array(const UOp& source) const {
    const int array = find(source).array;
    require(array >= 0 && kernel_.arrays[array].is_shared(), "needs shared memory");
    return array;
  }

  Value peer(const UOp& u) { return {value(u.src(1), 1), shared_array(u.src(0))}; }

  [[nodiscard]] Value after(const UOp& u) const {
    Value found = find(u.src(0));
    const UOp& effect = u.src().back();
    if (effect.is(Op::Finish) && effect.arg<arg::Id>().value == 0 && find(effect).position > found.under_way)
      found.under_way = -1;
    return found;
  }

  /// The position of the End that updates an Acc with a warpgroup's sums; -1 if none does.
  [[nodiscard]] int end_of_products(const UOp& acc) const {
    if (!kernel_.shape.has_producer) return -1;
    const auto end =
        std::ranges::find_if(program_.code, [&](const UOp& u) { return u.is(Op::End) && u.src(0) == acc.src(1); });
    for (size_t i = 2; end != program_.code.end() && i + 1 < end->src().size(); i += 2) {
      if (end->src(i) == acc && is_warpgroup_product(end->src(i + 1)))
        return static_cast<int>(end - program_.code.begin());
    }
    return -1;
  }

  Operand gep(const UOp& u) {
    const Operand vector = value(u.src(0));
    const auto which = u.arg<arg::Lanes>();
    for (const int lane : {which.first, which.first + (lanes() - 1) * which.step}) {
      require(lane >= 0 && lane < vector.lanes, "takes lane ", lane, " of ", vector.lanes);
    }
    return select(vector, which, lanes());
  }

  Operand vectorize(const UOp& u) {
    require(u.src().size() == static_cast<size_t>(lanes()), "has ", u.src().size(), " sources for ", lanes(), " lanes");
    const Operand result = allocate(lanes(), threads_of(u.src()));
    for (int lane = 0; lane < lanes(); ++lane) copy(select(result, {lane}, 1), value(u.src(lane), 1));
    return result;
  }

  Operand elementwise(const UOp& u) {
    require(is_elementwise(u.op()), "is not legal in a program");
    Instruction& instruction = emit(allocate(lanes(), threads_of(u.src())));
    for (const UOp& source : u.src()) instruction.operands.push_back(use(value(source, lanes())));
    instruction.operand_dtype = (u.is(Op::Check) ? u.src(0) : u.src().back()).dtype();
    instruction.loop = loop_for(u.op(), u.dtype(), instruction.operand_dtype, u.is_fast());
    return instruction.result;
  }

  /// Whether `u` is a Load that one instruction can do, which a Fetch or a Fragment then takes the place of.
  [[nodiscard]] bool is_plain_wide_load(const UOp& u, bool shared) const {
    const int64_t bytes = u.size() * size_of(u.dtype());
    return u.is(Op::Load) && kernel_.arrays[find(u.src(0)).array].is_shared() == shared && u.src(1).size() == 1 &&
           u.size() == u.arg<arg::Access>().lanes &&
           (shared ? bytes == kWidestAccess && ir::is_constant(u.src(2), 1)
                   : bytes >= kNarrowestFetch && u.src(2).size() == 1);
  }

  Operand multiply(const UOp& u) {
    const UOps& src = u.src();
    const TensorCore* core = find_tensor_core(src[0].dtype(), src[2].dtype());
    require(core != nullptr && src[1].dtype() == src[0].dtype() && src[0].size() == lanes_in(core->left) &&
                src[1].size() == lanes_in(core->right) && src[2].size() == lanes_in(core->sums),
            "has operands of the wrong size or dtype");
    Instruction& instruction =
        emit(allocate(lanes(), kernel_.shape.threads), {value(src[0]), value(src[1]), value(src[2])});
    instruction.operand_dtype = src[0].dtype();
    return instruction.result;
  }

  Value multiply_panels(const UOp& u) {
    const UOps& src = u.src();
    const TensorCore* core = warpgroup_core_of(src[1].dtype(), u.dtype(), lanes());
    const bool left_in_shared = src[0].is(Op::Descriptor);
    require(core != nullptr && src[0].dtype() == src[1].dtype() && src[2].size() == lanes() &&
                (left_in_shared ? find(src[0]).array == find(src[1]).array : src[0].size() == lanes_in(core->left)),
            "has operands of the wrong size or dtype");
    require(kernel_.shape.threads % kWarpgroupThreads == 0, "needs whole warpgroups");
    Instruction& instruction =
        emit(allocate(lanes(), kernel_.shape.threads),
             {left_in_shared ? find(src[0]).operand : value(src[0]), find(src[1]).operand, registers_of(src[2])});
    instruction.operand_dtype = src[1].dtype();
    instruction.target.array = find(src[1]).array;
    instruction.link = static_cast<int>(kernel_.panels.size());
    kernel_.panels.push_back({left_in_shared ? src[0].arg<arg::Panels>() : arg::Panels{}, src[1].arg<arg::Panels>()});
    return {.operand = instruction.result, .under_way = position_};
  }

  [[nodiscard]] int mbarriers(const UOp& source) const {
    const int array = shared_array(source);
    require(kernel_.arrays[array].arrivals > 0, "needs an Mbarrier");
    return array;
  }

  void fetch_box(const UOp& u) {
    const Box& box = kernel_.boxes.emplace_back(Box{{u.src(2), program_}, find(u.src(2)).array, mbarriers(u.src(3))});
    const size_t axes = box.map.extents.size();
    require(axes >= 2 && axes <= TensorMap::kMostAxes && u.src().size() == 5 + axes &&
                box.map.lines <= TensorMap::kMostLines,
            "needs a coordinate for each of 2 to 5 axes, and a box of at most 256 lines");
    kernel_.arrays[box.source].usage.merge({.loaded = true, .narrowest = box.map.element_bytes});
    Instruction& instruction = emit({});
    for (const UOp& source : std::span(u.src()).subspan(4)) instruction.operands.push_back(use(value(source, 1)));
    instruction.target = {.array = shared_array(u.src(0)), .index = use(value(u.src(1), 1))};
    instruction.link = static_cast<int>(kernel_.boxes.size()) - 1;
  }

  void signal(const UOp& u) {
    emit({}, {value(u.src(2), 1)}).target = {.array = mbarriers(u.src(0))};
    Target& target = kernel_.code.back().target;
    target.peer = use(find(u.src(0)).operand);
    target.index = use(value(u.src(1), 1));
    require(u.is(Op::Arrive) || (target.peer.slot < 0 && threads_of({u.src(1), u.src(2)}) == 1),
            "must be for the same phase of one of this block's barriers in all threads");
  }

  Operand access(const UOp& u) {
    const bool reads = u.is(Op::Load) || u.is(Op::Await);
    const bool writes = u.is(Op::Store) || u.is(Op::Fetch) || u.is(Op::Post) || u.is(Op::Atomic);
    const size_t sources = reads ? 3 : 4;
    require(u.src().size() == sources, "needs ", sources, " sources, its gate among them");
    const Value memory = find(u.src(0));
    require(memory.array >= 0, "needs a memory, not a ", name_of(u.src(0).op()));
    Array& array = kernel_.arrays[memory.array];
    require(
        !u.is(Op::Fetch) || (array.is_shared() && is_plain_wide_load(u.src(2), false) && ir::is_constant(u.src(3), 1)),
        "must take 4, 8 or 16 bytes straight from global to shared memory");
    require(!u.is(Op::Atomic) || (array.is_shared() && is_integer(u.src(2).dtype()) && size_of(u.src(2).dtype()) >= 4 &&
                                  u.src(1).size() * u.src(2).size() * u.src(3).size() == 1),
            "must take one integer of 32 or 64 bits to shared memory");

    Instruction& instruction = emit(reads ? allocate(lanes(), kernel_.shape.threads) : Operand{});
    Target& target = instruction.target;
    target = {.array = memory.array, .peer = use(memory.operand), .is_sent = is_sent_to(u.src(0))};
    if (u.is(Op::Raise)) {
      require(array.use == Use::FaultWord, "needs a fault record, not ", array.name);
      const auto width = static_cast<int>(std::max(u.src(1).size(), u.src(2).size()));
      target.gate = use(value(u.src(1), width));
      instruction.operands = {use(value(u.src(2), width)), use(value(u.src(3), 1))};
      return {};
    }
    const int width = reads ? lanes() : static_cast<int>(std::max(u.src(1).size(), u.src(2).size()));
    if (writes) {
      instruction.dtype = u.src(2).dtype();
      instruction.operands = {use(value(u.src(2), width))};
    }
    const bool mail = u.is(Op::Post) || u.is(Op::Await);
    const bool allowed = mail ? array.use == Use::Mailbox : array.use == Use::Read || array.use == Use::Write;
    require(allowed, "is not an operation on the kind of memory that ", array.name, " is");
    target.index = use(value(u.src(1), mail ? 1 : width));
    target.gate = use(value(u.src().back(), mail ? 1 : width));
    if (mail) return instruction.result;

    const int size = size_of(instruction.dtype);
    require(size == size_of(u.src(0).dtype()), "moves ", name_of(instruction.dtype), " through a memory of ",
            name_of(u.src(0).dtype()));
    // Only what the CUDA source relies on is checked, since programs with the same source share a kernel.
    const bool moves_words = !u.is(Op::Atomic) && target.index.lanes == 1 && target.gate.lanes == 1;
    target.lanes = moves_words ? u.arg<arg::Access>().lanes : 1;
    require(std::has_single_bit(static_cast<unsigned>(target.lanes)) && width % target.lanes == 0 &&
                target.lanes * size <= kWidestAccess,
            "cannot move ", width, " lanes of ", name_of(instruction.dtype), " ", target.lanes, " at a time");
    array.usage.merge(
        {.loaded = reads, .stored = writes, .updated = u.is(Op::Atomic), .narrowest = target.lanes * size});
    return instruction.result;
  }

  Operand open_loop(const UOp& u) {
    const Operand counter = emit(allocate(1, 1), {value(u.src(0), 1)}).result;
    if (is_producer_branch(u)) {
      require(kernel_.shape.has_producer && kernel_.producer < 0 && scopes_.size() == 1,
              "needs a block with a producer, which has one branch outside all loops");
      kernel_.producer = static_cast<int>(kernel_.code.size()) - 1;
    }
    scopes_.push_back({position_ + 1, u, kernel_.code.size() - 1});
    return counter;
  }

  void close_loop(const UOp& u) {
    require(u.src(0) == scopes_.back().range, "does not close the innermost loop");
    std::vector<std::pair<Operand, Operand>> updates;
    for (size_t i = 2; i + 1 < u.src().size(); i += 2) {
      const Operand acc = registers_of(u.src(i));
      Operand next = is_warpgroup_product(u.src(i + 1)) ? registers_of(u.src(i + 1)) : value(u.src(i + 1), acc.lanes);
      // What was made outside the body may be an Acc that is about to change.
      if (slots_[next.slot].depth < scopes_.size()) next = copy(allocate(next.lanes, next.threads), next);
      updates.emplace_back(acc, next);
    }
    for (const auto& [acc, next] : updates) {
      copy(acc, next);
      kernel_.code.back().is_update = true;
    }

    const size_t start = scopes_.back().start;
    emit(kernel_.code[start].result, kernel_.code[start].operands).link = static_cast<int>(start);
    const size_t end = kernel_.code.size() - 1;
    kernel_.code[start].link = static_cast<int>(end);
    const auto body = std::span(kernel_.code).subspan(start + 1, end - start - 1);
    require(!is_producer_branch(u.src(0)) || std::ranges::all_of(body, suits_producer),
            "ends a producer's branch that does more than one thread's arithmetic, signals and copies");
    const auto is_own_work = [](const Instruction& i) { return i.loop != nullptr || i.op == Op::Atomic; };
    kernel_.code[start].may_diverge = std::ranges::all_of(body, is_own_work);
    for (const int slot : scopes_.back().outer_slots) slots_[slot].last = end;
    scopes_.pop_back();
  }

  /// For how many threads a function of `sources` must be computed.
  [[nodiscard]] int threads_of(const UOps& sources) const {
    int threads = 1;
    for (const UOp& source : sources) threads = std::max(threads, value(source).threads);
    return threads;
  }

  /// Registers for the next instruction to write.
  Operand allocate(int lanes, int threads) {
    slots_.push_back({lanes * threads, scopes_.size(), kernel_.code.size(), kernel_.code.size()});
    return {static_cast<int>(slots_.size()) - 1, 0, lanes, threads, lanes == 1 ? 0 : threads};
  }

  /// Notes that the latest instruction needs `operand`.
  Operand use(const Operand& operand) {
    if (operand.slot < 0) return operand;
    Slot& slot = slots_[operand.slot];
    slot.last = kernel_.code.size() - 1;
    if (slot.depth < scopes_.size()) scopes_[slot.depth].outer_slots.push_back(operand.slot);
    return operand;
  }

  Instruction& emit(Operand result, absl::InlinedVector<Operand, 3> operands = {}) {
    const UOp& u = node();
    Instruction& instruction = kernel_.code.emplace_back(Instruction{u.op(), position_, u.dtype(), u.dtype(), u.arg()});
    for (const Operand& operand : operands) use(operand);
    instruction.operands = std::move(operands);
    instruction.result = use(result);
    return instruction;
  }

  Operand copy(const Operand& to, const Operand& from) {
    emit(to, {from}).loop = copy_loop();
    return to;
  }

  /// Slots whose lives do not meet share registers, which keeps a block's state small enough for the cache.
  void assign_registers() {
    std::vector<int> starts;
    std::multimap<size_t, size_t> live_until;
    absl::flat_hash_map<int, std::vector<int>> free_by_size;
    for (const Slot& slot : slots_) {
      while (!live_until.empty() && live_until.begin()->first < slot.first) {
        const size_t dead = live_until.extract(live_until.begin()).mapped();
        free_by_size[slots_[dead].size].push_back(starts[dead]);
      }
      std::vector<int>& free = free_by_size[slot.size];
      if (free.empty()) free.push_back(std::exchange(kernel_.registers, kernel_.registers + slot.size));
      live_until.emplace(slot.last, starts.size());
      starts.push_back(free.back());
      free.pop_back();
    }
    const auto place = [&](Operand& operand) { operand.offset += operand.slot < 0 ? 0 : starts[operand.slot]; };
    for (Instruction& instruction : kernel_.code) {
      Target& target = instruction.target;
      for (Operand* operand : {&instruction.result, &target.peer, &target.index, &target.gate}) place(*operand);
      for (Operand& operand : instruction.operands) place(operand);
    }
  }

  const Program& program_;
  Kernel& kernel_;
  int position_ = 0;
  UOpMap<Value> values_;
  std::vector<Slot> slots_;
  std::vector<Scope> scopes_{1};
};

void check_shape(const Kernel& kernel, const DeviceLimits& limits) {
  const LaunchShape& shape = kernel.shape;
  if (shape.threads < 1 || shape.launched_threads() > limits.threads_per_block || shape.threads % kWarpLanes != 0) {
    kernel.fail("a block cannot have ", shape.threads, " threads; use whole warps, up to ", limits.threads_per_block);
  }
  if (shape.cluster < 1 || shape.cluster > limits.blocks_per_cluster) {
    kernel.fail("a cluster cannot have ", shape.cluster, " blocks; use up to ", limits.blocks_per_cluster);
  }
  if (shape.has_producer && !limits.warpgroups) kernel.fail("this device has no TMA for a producer");
  if (shape.phases != 1) kernel.fail("a GPU runs one phase, not ", shape.phases);
}

void check_shared_memory(const Kernel& kernel, const DeviceLimits& limits) {
  size_t bytes = 0;
  for (const Array& array : kernel.arrays) {
    if (array.is_shared()) bytes = (bytes + kWidestAccess - 1) / kWidestAccess * kWidestAccess + array.shared_bytes;
  }
  const size_t requested = kernel.shape.requested_shared_bytes;
  if (requested > bytes) kernel.fail("asks for ", requested, " bytes of shared memory, and has ", bytes);
  if (kernel.shape.has_producer)
    bytes = (bytes - requested + kPanelAlignment - 1) / kPanelAlignment * kPanelAlignment + requested;
  const size_t most = std::min<size_t>(requested + limits.shared_bytes_per_block,
                                       std::max(limits.shared_bytes_on_request, limits.shared_bytes_per_block));
  if (bytes > most) kernel.fail("a block cannot have ", bytes, " bytes of shared memory; use up to ", most);
}

}  // namespace

Kernel decode_program(const Program& program, const DeviceLimits& limits) {
  Kernel kernel{.name = program.name, .shape = program.launch, .arguments = program.params.size()};
  check_shape(kernel, limits);
  const int resident =
      std::min(std::max(kernel.shape.resident_blocks, 1), limits.threads_per_multiprocessor / kernel.shape.threads);
  kernel.cooperative_blocks = int64_t{limits.multiprocessors} * resident;
  Decoder(program, kernel).run();
  if (kernel.shape.has_producer && kernel.producer < 0) kernel.fail("has a producer, but no branch for it");
  check_shared_memory(kernel, limits);
  return kernel;
}

}  // namespace onepass::sim
