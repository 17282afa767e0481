#include "ops/trace/replay.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "engine/faults.h"
#include "engine/prepared.h"
#include "engine/realize.h"
#include "ops/creation.h"
#include "ops/trace/overlap.h"
#include "ops/trace/tracing.h"

namespace onepass {

using api::Blob;
using api::Call;

namespace {

int misalignment_of(const void* address) {
  return static_cast<int>(std::bit_cast<uintptr_t>(address) % Replay::kAlignment);
}

/// An array that a run reads or writes.
struct Slot {
  Slot(const Call& call, const ArraySpec& spec)
      : blob(call, spec.shape, spec.strides, spec.dtype), misalignment(spec.misalignment) {}

  [[nodiscard]] std::shared_ptr<Memory> borrow(const Call& call, Runtime& runtime, const void* first,
                                               bool trusted) const {
    if (blob.bytes > 0 && misalignment_of(first) != misalignment) {
      call.fail("the address 0x", absl::Hex(first), " must be ", misalignment, " modulo ", Replay::kAlignment);
    }
    void* start = blob.start(call, first);
    return trusted ? runtime.borrow_unchecked(start, blob.bytes) : runtime.borrow(start, blob.bytes, nullptr);
  }

  /// Whether the kernels can use `x`, which has the right dtype and shape, where it lies.
  [[nodiscard]] bool fits(const Tensor& x) const {
    const api::Window& window = x.impl().window;
    for (size_t axis = 0; axis < window.shape.size(); ++axis) {
      if (window.shape[axis] > 1 && window.strides[axis] != blob.window.strides[axis]) return blob.bytes == 0;
    }
    return blob.bytes == 0 || misalignment_of(x.data()) == misalignment;
  }

  /// A copy of `x` that `fits`.
  [[nodiscard]] Tensor arranged(const Tensor& x) const {
    const int64_t element = size_of(blob.dtype);
    const int64_t lead = ((misalignment - blob.window.offset * element) & (Replay::kAlignment - 1)) / element;
    const Tensor span = empty({lead + static_cast<int64_t>(blob.bytes) / element}, blob.dtype, x.device());
    const Shape strides(blob.window.strides.begin(), blob.window.strides.end());
    return api::restrided(span, x.shape(), strides, lead + blob.window.offset).assign(x.detach());
  }

  Blob blob;
  int misalignment;
  bool is_written = false;
};

/// A new node with the elements of `y`. A Pin stays outermost, because its kernel ends there.
UOp own_node(const Tensor::Impl& y) {
  const UOp whole = y.base->value();
  if (!y.stored_window().covers(whole)) return api::copy_of(y.stored_window().apply(whole));
  // What is traced is never realized, so its op may be read.
  return engine::is_traced(whole) && whole.is(Op::Pin) ? whole.with_src(whole.src()) : api::copy_of(whole);
}

/// The root that leaves `value` in the memory of `stand_in`.
UOp written_back(const UOp& stand_in, const UOp& value) {
  return {Op::Assign,
          stand_in.dtype(),
          stand_in.shape(),
          {stand_in, value},
          arg::Strides{ir::contiguous_strides(value.shape())}};
}

std::vector<ArraySpec> specs_of(const Tensors& examples) {
  std::vector<ArraySpec> specs;
  for (const Tensor& x : examples) specs.push_back({x.dtype(), x.shape(), x.strides(), misalignment_of(x.data())});
  return specs;
}

Device device_of(const Tensors& examples) {
  Call call("trace");
  if (examples.empty()) call.fail("there is no example to take a device from; name the device instead");
  for (const Tensor& x : examples) call.take_concrete(x);
  return examples[0].device();
}

/// `function`, for which the stand-ins of examples that require grad do so too.
Replay::Function marking(const Tensors& examples, const Replay::Function& function) {
  return [&](const Tensors& arguments) {
    for (size_t i = 0; i < examples.size(); ++i) {
      if (examples[i].requires_grad()) arguments[i].requires_grad_();
    }
    return function(arguments);
  };
}

using Memories = absl::InlinedVector<std::shared_ptr<Memory>, 4>;

/// The memory of one run.
struct Operands {
  /// Realizes `base`, and notes it if it is to be written to.
  std::shared_ptr<Memory> open(const Call& call, api::Base& base, bool is_written) {
    const UOp value = is_written ? base.lend(api::Base::Writer::Replay) : base.value();
    if (is_written && value.has_tape()) {
      call.fail("a tensor that it writes to is computed from one that requires grad; give it a detach()ed one");
    }
    if (!is_written) engine::realize({&value, 1}, base.place().device);
    arg::Storage storage = engine::storage_of(value);
    taint = engine::joined(taint, storage.taint);
    if (is_written) written.emplace_back(&base, storage.memory.get());
    return std::move(storage.memory);
  }

  Memories arrays;  ///< The arguments, and then the outside tensors.
  Memories results;
  std::vector<std::pair<api::Base*, Memory*>> written;
  engine::TaintPtr taint;  ///< Of all tensors among them.
};

}  // namespace

struct Replay::Impl {
  explicit Impl(Device device) : device(device) {}
  ~Impl() { delete plan.load(); }

  /// The outside tensors that the function is known to write to are `state`. Returns all that it did write to.
  api::Bases trace(const std::vector<ArraySpec>& specs, const std::vector<DType>& numbers, const Function& function) {
    Call call("trace", device);
    const api::Tracing tracing(device);
    api::Shadows shadows(device, state);
    Tensors arguments;
    for (const ArraySpec& spec : specs) {
      array_stand_ins.push_back(arguments.emplace_back(api::writable(tracing.array(spec))).impl().base->value());
      arrays.emplace_back(call, spec);
    }
    for (const DType dtype : numbers) {
      number_stand_ins.push_back(arguments.emplace_back(tracing.number(dtype)).impl().base->value());
    }
    for (const Tensor& result : function(arguments)) {
      const Tensor::Impl& y = call.take_concrete(result);
      roots.push_back(own_node(y));
      results.emplace_back(call, result_specs.emplace_back(ArraySpec{y.dtype, y.shape}));
    }
    for (size_t i = 0; i < arrays.size(); ++i) {
      const UOp value = arguments[i].impl().base->value();
      arrays[i].is_written = value != array_stand_ins[i];
      if (arrays[i].is_written) roots.push_back(written_back(array_stand_ins[i], value));
    }
    api::Bases written;
    for (const auto& [original, stand_in, shadow] : shadows.all()) {
      written.push_back(original);
      array_stand_ins.push_back(stand_in);
      if (shadow->value() != stand_in) roots.push_back(written_back(stand_in, shadow->value()));
    }
    return written;
  }

  /// No lock is held while it compiles, because a forked child would inherit that lock. Threads that race share their
  /// kernels through the cache.
  const engine::Prepared& prepared() {
    const engine::Prepared* known = plan.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    auto made = std::make_unique<const engine::Prepared>(roots, array_stand_ins, number_stand_ins, device);
    return plan.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

  void check_counts(const Call& call, size_t given_arrays, size_t given_numbers, size_t given_results) const {
    if (given_arrays == arrays.size() && given_numbers == number_stand_ins.size() && given_results == results.size())
      return;
    call.fail("it needs ", arrays.size(), " arrays, ", number_stand_ins.size(), " numbers and ", results.size(),
              " results, not ", given_arrays, ", ", given_numbers, " and ", given_results);
  }

  void check_apart(const Call& call, const Operands& operands, void* workspace) {
    absl::InlinedVector<api::Region, 8> regions;
    const auto add = [&](const Memory& memory, bool is_written, const Blob* elements = nullptr) {
      regions.push_back({memory.data(), memory.bytes(), is_written, elements});
    };
    for (size_t i = 0; i < operands.arrays.size(); ++i) {
      i < arrays.size() ? add(*operands.arrays[i], arrays[i].is_written, &arrays[i].blob)
                        : add(*operands.arrays[i], true);
    }
    for (const auto& memory : operands.results) add(*memory, true);
    for (const auto& memory : prepared().borrowed()) add(*memory, false);
    if (workspace != nullptr) add(Memory(workspace, prepared().workspace_bytes()), true);
    api::check_apart(call, regions);
  }

  /// With a `record`, bad data goes there rather than to the calling thread's.
  void run(const Call& call, Operands& operands, std::span<const Scalar> numbers, void* workspace,
           const std::shared_ptr<engine::FaultRecord>& record) {
    absl::InlinedVector<Bits, 4> values;
    for (size_t i = 0; i < numbers.size(); ++i) {
      call.check_fits(numbers[i], number_stand_ins[i].dtype());
      values.push_back(api::bits_of(numbers[i], number_stand_ins[i].dtype()));
    }
    for (const auto& base : state) operands.arrays.push_back(operands.open(call, *base, true));
    check_apart(call, operands, workspace);
    prepared().run({.arrays = operands.arrays,
                    .numbers = values,
                    .results = operands.results,
                    .workspace = workspace,
                    .record = record ? &record->open() : nullptr,
                    .writes_tensors = !operands.written.empty()});
    if (record) {
      engine::launched(record);
      operands.taint = engine::joined(operands.taint, std::make_shared<Taint>(Taint{{record}}));
    }
    const bool had_taint = operands.taint != nullptr;
    operands.taint = engine::pruned(operands.taint);
    for (const auto& [base, memory] : operands.written) {
      if (had_taint) engine::set_taint(base->value(), operands.taint);
      if (memory->after_write) memory->after_write();
    }
  }

  Device device;
  api::Bases state;
  std::vector<Slot> arrays;
  std::vector<Slot> results;
  std::vector<ArraySpec> result_specs;
  UOps array_stand_ins;  ///< For the arrays, and then for the state.
  UOps number_stand_ins;
  UOps roots;  ///< The results, and then the writes.

  std::atomic<bool> has_run = false;
  std::atomic<const engine::Prepared*> plan = nullptr;
};

// What was read of an outside tensor before the first write to it is its value now, not that at each run. So the
// function is traced again, with stand-ins for all such tensors from the start.
Replay::Replay(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
               const Function& function) {
  constexpr int kMostTraces = 3;  // One more for state that the first call creates.
  api::Bases state;
  for (int traces = 0; traces < kMostTraces; ++traces) {
    impl_ = std::make_shared<Impl>(device);
    impl_->state = std::move(state);
    state = impl_->trace(arrays, numbers, function);
    if (state.size() == impl_->state.size()) return;
  }
  Call("trace").fail("each call of the function writes to another outside tensor; pass that as an array");
}

Replay::Replay(const Tensors& examples, const std::vector<DType>& numbers, const Function& function)
    : Replay(device_of(examples), specs_of(examples), numbers, marking(examples, function)) {}

const std::vector<ArraySpec>& Replay::results() const { return impl_->result_specs; }

Explanation Replay::explain() const { return engine::explain(impl_->roots, impl_->device); }

int64_t Replay::workspace_bytes() const { return impl_->prepared().workspace_bytes(); }

Tensors Replay::run(const Tensors& arrays, const std::vector<Scalar>& numbers) const {
  Impl& self = *impl_;
  Call call("replay", self.device);
  if (api::TraceScope::current() != 0) call.fail("it cannot run inside a traced function; call its function instead");
  self.check_counts(call, arrays.size(), numbers.size(), self.results.size());
  Runtime& runtime = runtime_of(self.device);
  Operands operands;
  std::vector<std::pair<Tensor, Tensor>> copies;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Slot& slot = self.arrays[i];
    if (call.take_concrete(arrays[i]).dtype != slot.blob.dtype ||
        arrays[i].impl().window.shape != slot.blob.window.shape) {
      call.fail("array ", i, " is ", api::describe(arrays[i]), ", but it was traced as ",
                short_name_of(slot.blob.dtype), api::describe(slot.blob.window.shape));
    }
    if (slot.is_written) call.check_writable(arrays[i]);
    const Tensor x = slot.fits(arrays[i]) ? arrays[i] : slot.arranged(arrays[i]);
    if (x.impl().base != arrays[i].impl().base) copies.emplace_back(slot.is_written ? arrays[i] : Tensor(), x);
    const int64_t start = slot.blob.bytes == 0 ? 0 : x.impl().window.offset - slot.blob.window.offset;
    operands.arrays.push_back(runtime.part_of(operands.open(call, *x.impl().base, slot.is_written),
                                              start * size_of(x.dtype()), slot.blob.bytes));
  }
  for (const Slot& slot : self.results) operands.results.push_back(runtime.allocate(slot.blob.bytes));
  const bool may_fault = self.prepared().may_fault();
  self.run(call, operands, numbers, nullptr, may_fault ? std::make_shared<engine::FaultRecord>(self.device) : nullptr);
  for (const auto& [original, copy] : copies) {
    if (original.defined()) original.assign(copy).realize();
  }

  Tensors results;
  for (size_t i = 0; i < self.results.size(); ++i) {
    const Blob& blob = self.results[i].blob;
    const UOp value(Op::Buffer, api::stored_type(blob.dtype), blob.node_shape(), {},
                    arg::Storage{std::move(operands.results[i]), operands.taint});
    results.push_back(api::make_tensor({self.device}, value, blob.dtype, blob.window));
  }
  return results;
}

void Replay::run(std::span<const void* const> arrays, std::span<const Scalar> numbers, std::span<void* const> results,
                 void* workspace) const {
  Impl& self = *impl_;
  const Call call("replay");
  self.check_counts(call, arrays.size(), numbers.size(), results.size());
  if (misalignment_of(workspace) != 0) call.fail("the workspace must be aligned to ", kAlignment, " bytes");
  Runtime& runtime = runtime_of(self.device);
  const bool trusted = self.has_run.load(std::memory_order_relaxed);
  Operands operands;
  for (size_t i = 0; i < arrays.size(); ++i)
    operands.arrays.push_back(self.arrays[i].borrow(call, runtime, arrays[i], trusted));
  for (size_t i = 0; i < results.size(); ++i)
    operands.results.push_back(self.results[i].borrow(call, runtime, results[i], trusted));
  for (const auto& memory : operands.results) runtime.will_fill(*memory);
  self.run(call, operands, numbers, workspace, nullptr);
  if (!trusted) self.has_run.store(true, std::memory_order_relaxed);
  engine::report_thread_record(self.device);
}

}  // namespace onepass
