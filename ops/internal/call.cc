#include "ops/internal/call.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "device/runtime.h"
#include "engine/old_values.h"

namespace onepass::api {
namespace {

UOp read_through(const Window& window, const UOp& value) {
  UOp shown = window.apply(value);
  engine::note_reader(value, shown);
  return shown;
}

}  // namespace

std::string describe(std::span<const int64_t> sizes) { return absl::StrCat("[", absl::StrJoin(sizes, ", "), "]"); }
std::string describe(const Tensor& x) { return short_name_of(x.dtype()) + describe(x.shape()); }

Bits bits_of(const Scalar& value, DType dtype) {
  return is_float(value.dtype()) ? encode(value.real(), dtype) : encode(value.integer(), dtype);
}

UOp stored_scalar(const Scalar& value, DType dtype) {
  const DType stored = stored_type(dtype);
  UOp real = ir::scalar(bits_of(value, stored), stored);
  if (!is_complex(dtype)) return real;
  return ir::where(ir::cast(ir::iota(DType::Int32, {2}), DType::Bool), ir::constant(0, stored), real);
}

Call::Call(const char* name, Device device) : name_(name), place_(Place{device}) {
  try {
    runtime_of(device);
  } catch (const Error& error) {
    fail<Error>(error.what());
  }
}

const Tensor::Impl& Call::take(const Tensor& x) {
  if (!x.defined()) fail("a tensor is undefined: it was default-constructed or moved from");
  const Tensor::Impl& impl = x.impl();
  const Place& place = impl.base->place();
  if (!place_ || (place.trace != 0 && place_->trace == 0)) {
    place_ = place;
  } else if (place.trace != 0 && place.trace != place_->trace) {
    fail("its operands come from different functions of a Reducer; each may use only its own arguments");
  } else if (place_->trace == 0 && place.device != place_->device) {
    fail(describe(x), " is on ", place.device.str(), ", but another operand is on ", place_->device.str(),
         "; move one of them with to(device)");
  }
  return impl;
}

const Tensor::Impl& Call::take_concrete(const Tensor& x) {
  const Tensor::Impl& impl = take(x);
  if (impl.base->place().trace != 0) {
    fail(
        "the arguments of a Reducer's functions have no value and no device; apply only elementwise ops to them, and "
        "use where() in place of a branch");
  }
  return impl;
}

UOp Call::base_value(const Tensor::Impl& x) { return taken_.emplace_back(x.base->value()); }

UOp Call::value(const Tensor& x) { return value(x, take(x).window); }

UOp Call::value(const Tensor& x, const Window& window) {
  const Tensor::Impl& impl = take(x);
  check_real(x);
  return read_through(window, base_value(impl));
}

UOp Call::stored_value(const Tensor& x) {
  const Tensor::Impl& impl = take(x);
  return read_through(impl.stored_window(), base_value(impl));
}

UOp Call::value(const Operand& x, DType dtype) {
  return x.tensor() != nullptr ? ir::cast(value(*x.tensor()), dtype) : stored_scalar(*x.scalar(), dtype);
}

int Call::axis(const Tensor& x, int64_t dim) const { return axis(x, dim, std::max<int64_t>(x.rank(), 1)); }

int Call::axis(const Tensor& x, int64_t dim, int64_t count) const {
  if (dim < -count || dim >= count) {
    fail<AxisError>("axis ", dim, " does not exist in ", describe(x), "; use an axis from ", -count, " to ", count - 1);
  }
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

AxisSet Call::named_axes(const Tensor& x, const Axes& dim) const {
  AxisSet axes = 0;
  for (const int64_t named : dim.list()) {
    const int found = axis(x, named);
    if (has_axis(axes, found)) fail("dim ", describe(dim.list()), " names axis ", found, " of ", describe(x), " twice");
    axes |= axis_bit(found);
  }
  return axes & every_axis(x.rank());
}

AxisSet Call::reduced_axes(const Tensor& x, const Axes& dim) const {
  return dim.list().empty() ? every_axis(x.rank()) : named_axes(x, dim);
}

void Call::check_form(const Axes& dim, DimForms forms) const {
  if (forms == DimForms::AtLeastOne && dim.form() == Axes::Form::List && dim.list().empty()) {
    fail("dim cannot be []; give an axis, or a list of at least one");
  }
  const auto refuse = [&](const char* allowed) {
    fail<TypeError>("dim cannot be ", dim.form() == Axes::Form::None ? "None" : describe(dim.list()), "; give ",
                    allowed);
  };
  if (forms == DimForms::One && dim.form() != Axes::Form::One) refuse("one axis, not in a list");
  if (forms == DimForms::OneOrNone && dim.form() == Axes::Form::List) refuse("one axis, not in a list, or None");
  if (forms == DimForms::AtLeastOne && dim.list().empty()) refuse("an axis, or a list of at least one");
}

void Call::check_real(const Tensor& x) const {
  if (is_complex(x.dtype())) {
    fail<DTypeError>("cannot take ", describe(x),
                     "; complex tensors have only views, copies, all, any and count_nonzero");
  }
}

void Call::check_writable(const Tensor& x) const {
  const Tensor::Impl& impl = x.impl();
  if (impl.base->read_only()) {
    fail(describe(x), " is in read-only memory; assign to a clone() of it",
         TraceScope::current() == 0 ? "" : ". If it is x[i] for a 0-d tensor i, write x[i, ...] = value");
  }
  if (impl.window.may_overlap()) {
    fail("the elements of ", describe(x), " with strides ", describe(impl.window.strides),
         " may overlap; assign to a clone() of it");
  }
}

void Call::check_dtype(DType dtype) const {
  if (dtype > DType::Void) fail(static_cast<int>(dtype), " is not a dtype");
  if (dtype > DType::Complex128) fail(name_of(dtype), " exists only inside the compiler; no tensor can have it");
}

void Call::check_shape(const Dims& shape, DType dtype) const {
  const int most = is_complex(dtype) ? kMaxRank - 1 : kMaxRank;
  if (std::ssize(shape) > most) fail("rank ", shape.size(), " is past the limit of ", most);
  // Zeros are left out, because the strides of an empty tensor must not overflow either.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape ", describe(shape), " has a negative size");
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      fail("the shape ", describe(shape), " has too many elements; the limit is 2^58");
    }
  }
}

void Call::check_fits(const Scalar& value, DType dtype) const {
  if (!is_integer(dtype)) return;
  const auto highest = static_cast<int64_t>(highest_of(dtype));
  // PyTorch lets the integer -1 stand for 255.
  const bool may_wrap = is_unsigned(dtype) && !is_float(value.dtype());
  const int64_t lowest = may_wrap ? -highest : static_cast<int64_t>(lowest_of(dtype));
  const bool fits = is_float(value.dtype())
                        ? value.real() >= static_cast<double>(lowest) && value.real() < static_cast<double>(highest) + 1
                        : value.integer() >= lowest && value.integer() <= highest;
  if (!fits) fail(value.real(), " does not fit in ", name_of(dtype));
}

void Call::check_expands(const Tensor& x, const Dims& shape) const {
  const Shape& from = x.shape();
  const auto expands = [](int64_t size, int64_t to) { return size == to || size == 1; };
  if (from.size() > shape.size() || !std::equal(from.rbegin(), from.rend(), shape.rbegin(), expands)) {
    fail("cannot broadcast ", describe(x), " to ", describe(shape),
         "; counted from the last, its sizes must match or be 1");
  }
}

void Call::check_widths(const Tensor& x, const Shape& widths) const {
  if (widths.size() % 2 != 0 || std::ssize(widths) > 2 * x.rank()) {
    fail("the widths ", describe(widths), " must be pairs, at most one for each axis of ", describe(x));
  }
}

Dims Call::broadcast(std::span<const Tensor* const> tensors) {
  Dims shape;
  for (const Tensor* x : tensors) {
    const Dims& sizes = take(*x).window.shape;
    if (sizes.size() > shape.size()) shape.insert(shape.begin(), sizes.size() - shape.size(), 1);
    for (size_t back = 1; back <= sizes.size(); ++back) {
      int64_t& size = shape[shape.size() - back];
      const int64_t other = sizes[sizes.size() - back];
      if (size == 1) size = other;
      if (other == 1 || other == size) continue;
      const auto described = [](std::string* out, const Tensor* t) { *out += t->defined() ? describe(*t) : "nothing"; };
      fail("cannot broadcast ", absl::StrJoin(tensors, " with ", described), ": on axis -", back, " the sizes are ",
           size, " and ", other, "; they must match, or one must be 1");
    }
  }
  check_shape(shape, DType::Float32);
  return shape;
}

Tensor Call::result(UOp value) const {
  const Dims shape = value.shape();
  const DType dtype = value.dtype();
  return result(std::move(value), shape, dtype);
}

Tensor Call::result(UOp value, const Dims& shape, DType dtype) const {
  if (!place_) fail("at least one operand must be a tensor");
  if (std::find(taken_.begin(), taken_.end(), value) != taken_.end()) value = copy_of(value);
  for (const UOp& source : taken_) engine::note_reader(source, value);
  return make_tensor(*place_, std::move(value), dtype, Window::row_major(shape));
}

Tensor Call::reduced_result(UOp value, AxisSet axes, bool keepdim) const {
  const Dims shape = keepdim ? value.shape() : Window::row_major(value.shape()).without(axes).shape;
  const DType dtype = value.dtype();
  return result(std::move(value), shape, dtype);
}

Tensor Call::view(const Tensor& x, Window window) const {
  check_shape(window.shape, x.dtype());
  if (window.size() == 0) window.offset = 0;
  return Tensor(std::make_shared<const Tensor::Impl>(x.impl().base, x.dtype(), std::move(window)));
}

Tensor make_tensor(Place place, UOp value, DType dtype, Window window, bool read_only) {
  auto base = std::make_shared<Base>(place, std::move(value), read_only);
  return Tensor(std::make_shared<const Tensor::Impl>(std::move(base), dtype, std::move(window)));
}

Tensor with_hint(Call call, const Tensor& x, const arg::Hint& hint) {
  const Tensor::Impl& impl = call.take_concrete(x);
  if (hint.layout && (hint.layout->rank() < 2 || hint.layout->rank() > 4)) {
    call.fail("the layout ", hint.layout->str(),
              " needs two axes, the kernel's rows and then the elements of a row; three for a matrix product, or four "
              "for a chain of two");
  }
  // A window that only drops or splits axes stays outside, so that the hint sits on the computation itself.
  UOp value = impl.base->value();
  if (const Window window = impl.stored_window(); !window.covers(value)) value = window.apply(value);
  return call.result(UOp(Op::Pin, value.dtype(), value.shape(), {value}, hint), impl.window.shape, impl.dtype);
}

}  // namespace onepass::api
