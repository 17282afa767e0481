#include "ops/tensor.h"

#include "device/runtime.h"
#include "engine/realize.h"
#include "ops/internal/convert.h"
#include "ops/internal/tape.h"

namespace onepass {

using api::Call;

namespace {

/// Realizes `value` and returns its memory.
std::shared_ptr<Memory> computed(const UOp& value, Device device) {
  engine::realize(api::with_statistics({value}), device);
  return engine::memory_of(value);
}

}  // namespace

const Tensor::Impl& Tensor::impl() const {
  if (impl_ == nullptr) fail("the tensor is undefined: it was default-constructed or moved from");
  return *impl_;
}

DType Tensor::dtype() const { return impl().dtype; }
Device Tensor::device() const { return Call("device").take_concrete(*this).base->place().device; }
const Shape& Tensor::shape() const { return impl().shape; }
int64_t Tensor::size(int64_t dim) const {
  if (rank() == 0) fail<AxisError>("size: ", api::describe(*this), " has no axes");
  return shape()[Call("size").axis(*this, dim)];
}
int64_t Tensor::numel() const { return impl().window.size(); }
Shape Tensor::strides() const { return {impl().window.strides.begin(), impl().window.strides.end()}; }
bool Tensor::is_contiguous() const { return impl().window.is_contiguous(); }
bool Tensor::is_read_only() const { return impl().base->read_only(); }
bool Tensor::is_realized() const { return engine::memory_of(impl().base->value()) != nullptr; }

void* Tensor::data() const {
  const Impl& x = Call("data").take_concrete(*this);
  auto* start = static_cast<std::byte*>(computed(x.base->value(), device())->data());
  return start + x.window.offset * size_of(x.dtype);
}

void Tensor::read(void* to, std::optional<DType> as) const {
  Call call("read");
  const Impl& x = call.take_concrete(*this);
  const DType wanted = as.value_or(x.dtype);
  api::check_convertible(call, x.dtype, wanted);
  if (to == nullptr && numel() > 0) call.fail("the destination of ", api::describe(*this), " is null");

  // The whole Base is realized first, so that reading it piece by piece computes it once.
  const Device from = device();
  UOp value = x.base->value();
  computed(value, from);
  if (const api::Window window = x.stored_window(); numel() > 0 && !window.covers(value)) {
    value = window.apply(value);
    engine::realize({&value, 1}, from);
  }
  engine::synchronize(from);
  if (numel() == 0) return;

  if (wanted == x.dtype && wanted != DType::Bool) return engine::download(to, value, from);
  std::vector<std::byte> bytes(engine::memory_of(value)->bytes());
  engine::download(bytes.data(), value, from);
  api::convert(bytes.data(), x.dtype, to, wanted, numel());
}

void Tensor::read_item(void* to, DType as) const {
  if (numel() != 1)
    fail<ValueError>("item: ", api::describe(*this), " has ", numel(), " elements, not 1; use to_vector");
  read(to, as);
}

Tensor Tensor::assign(const Operand& value) const {
  Call call("assign");
  const Impl& x = call.take_concrete(*this);
  call.check_writable(*this);

  const api::Window window = x.stored_window();
  UOp elements;
  if (const Tensor* y = value.tensor()) {
    api::check_convertible(call, call.take_concrete(*y).dtype, x.dtype);
    call.check_expands(*y, x.window.shape);
    elements = ir::cast(call.stored_value(*y), api::stored_type(x.dtype));
  } else {
    call.check_fits(*value.scalar(), x.dtype);
    elements = api::stored_scalar(*value.scalar(), x.dtype);
  }
  if (numel() > 0) x.base->assign(window, ir::expand(elements, window.shape));
  return *this;
}

Tensor Tensor::to(DType dtype) const {
  Call call("to");
  const Impl& x = call.take(*this);
  api::check_convertible(call, x.dtype, dtype);
  if (dtype == x.dtype) return Tensor(impl_);
  return call.result(ir::cast(call.stored_value(*this), api::stored_type(dtype)), x.window.shape, dtype);
}

Tensor Tensor::to(Device device) const {
  Call source("to");
  const Impl& x = source.take_concrete(*this);
  const Device from = x.base->place().device;
  if (device == from) return *this;
  const UOp value = source.stored_value(*this);
  return Call("to", device).result(UOp(Op::Copy, value.dtype(), value.shape(), {value}, from), x.window.shape, x.dtype);
}

}  // namespace onepass
