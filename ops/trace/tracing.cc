#include "ops/trace/tracing.h"

#include "engine/prepared.h"
#include "ops/interop/blob.h"

namespace onepass::api {

Tensor Tracing::array(const ArraySpec& spec) const {
  const Call call("trace", device_);
  const Blob blob(call, spec.shape, spec.strides, spec.dtype);
  constexpr int kAlignment = Replay::kAlignment;
  if (spec.misalignment < 0 || spec.misalignment >= kAlignment) {
    call.fail("the misalignment is ", spec.misalignment, "; it must be from 0 to ", kAlignment - 1);
  }
  const auto lowest =
      static_cast<int>((spec.misalignment - blob.window.offset * size_of(spec.dtype)) & (kAlignment - 1));
  const UOp stand_in = engine::array_stand_in(stored_type(spec.dtype), blob.node_shape(), lowest);
  return make_tensor({device_}, stand_in, spec.dtype, blob.window, true);
}

Tensor Tracing::number(DType dtype) const {
  const Call call("trace", device_);
  call.check_dtype(dtype);
  if (is_complex(dtype)) call.fail("a number cannot be ", name_of(dtype), "; use a real dtype");
  return make_tensor({device_}, engine::number_stand_in(dtype), dtype, {}, true);
}

Tensor writable(const Tensor& stand_in) {
  const Tensor::Impl& x = stand_in.impl();
  auto base = std::make_shared<Base>(x.base->place(), x.base->value(), /*read_only=*/false, /*is_argument=*/true);
  return Tensor(std::make_shared<const Tensor::Impl>(std::move(base), x.dtype, x.window));
}

Position position_of(const Tensor& x) {
  const Tensor::Impl& impl = x.impl();
  const UOp value = impl.base->value();
  return {value.identity(), impl.window.offset, is_complex(impl.dtype) ? value.size() / 2 : value.size()};
}

Tensor restrided(const Tensor& x, const Shape& shape, const Shape& strides, int64_t offset) {
  Call call("as_strided");
  Blob span(call, shape, strides, call.take(x).dtype);
  const int64_t lowest = offset - span.window.offset;
  const auto length = static_cast<int64_t>(span.bytes) / size_of(x.dtype());
  if (length > 0 && (lowest < 0 || lowest + length > position_of(x).count)) {
    call.fail("the shape ", describe(shape), " with strides ", describe(strides), " reaches outside ", describe(x));
  }
  return call.view(x, {dims_of(shape), dims_of(strides), offset});
}

Tensor differentiated_as(const Tensor& value, const Tensor& like) {
  Call call("differentiated_as");
  const UOp copy = copy_of(call.value(value));
  copy.differentiate_as(copy_of(call.value(like)));
  return call.result(copy);
}

}  // namespace onepass::api
