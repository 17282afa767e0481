// The methods of Tensor that are another spelling of a function.

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/layers.h"
#include "ops/rearrange.h"
#include "ops/reductions.h"
#include "ops/run.h"
#include "ops/sampling.h"
#include "ops/selection.h"
#include "ops/views.h"

namespace onepass {

Tensor Tensor::realize() const {
  onepass::realize(std::span(this, 1));
  return *this;
}

Tensor Tensor::reshape(const Shape& shape) const { return onepass::reshape(*this, shape); }
Tensor Tensor::view(const Shape& shape) const { return onepass::view(*this, shape); }
Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const { return onepass::flatten(*this, start_dim, end_dim); }
Tensor Tensor::permute(const Shape& dims) const { return onepass::permute(*this, dims); }
Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const { return onepass::transpose(*this, dim0, dim1); }
Tensor Tensor::expand(const Shape& shape) const { return onepass::expand(*this, shape); }
Tensor Tensor::squeeze(const Axes& dim) const { return onepass::squeeze(*this, dim); }
Tensor Tensor::unsqueeze(int64_t dim) const { return onepass::unsqueeze(*this, dim); }
Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) const {
  return onepass::slice(*this, dim, start, end, step);
}
Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  return onepass::narrow(*this, dim, start, length);
}
Tensor Tensor::select(int64_t dim, int64_t index) const { return onepass::select(*this, dim, index); }
Tensor Tensor::contiguous() const { return onepass::contiguous(*this); }
Tensor Tensor::clone() const { return onepass::clone(*this); }
Tensor Tensor::flip(const Axes& dims) const { return onepass::flip(*this, dims); }
Tensor Tensor::pad(const Shape& widths, Scalar value) const { return onepass::pad(*this, widths, value); }
std::vector<Tensor> Tensor::split(int64_t size, int64_t dim) const { return onepass::split(*this, size, dim); }
std::vector<Tensor> Tensor::split_with_sizes(const Shape& sizes, int64_t dim) const {
  return onepass::split_with_sizes(*this, sizes, dim);
}
std::vector<Tensor> Tensor::chunk(int64_t chunks, int64_t dim) const { return onepass::chunk(*this, chunks, dim); }
std::vector<Tensor> Tensor::unbind(int64_t dim) const { return onepass::unbind(*this, dim); }
Tensor Tensor::repeat(const Shape& repeats) const { return onepass::repeat(*this, repeats); }
Tensor Tensor::repeat_interleave(int64_t repeats, std::optional<int64_t> dim) const {
  return onepass::repeat_interleave(*this, repeats, dim);
}
Tensor Tensor::repeat_interleave(const Tensor& repeats, std::optional<int64_t> dim,
                                 std::optional<int64_t> output_size) const {
  return onepass::repeat_interleave(*this, repeats, dim, output_size);
}
Tensor Tensor::roll(const Shape& shifts, const Shape& dims) const { return onepass::roll(*this, shifts, dims); }
Tensor Tensor::tril(int64_t diagonal) const { return onepass::tril(*this, diagonal); }
Tensor Tensor::triu(int64_t diagonal) const { return onepass::triu(*this, diagonal); }
Tensor Tensor::gather(int64_t dim, const Tensor& index) const { return onepass::gather(*this, dim, index); }
Tensor Tensor::index_select(int64_t dim, const Tensor& index) const { return onepass::index_select(*this, dim, index); }

Tensor Tensor::bitcast(DType dtype) const { return onepass::bitcast(*this, dtype); }
Tensor Tensor::neg() const { return onepass::neg(*this); }
Tensor Tensor::abs() const { return onepass::abs(*this); }
Tensor Tensor::round(int64_t decimals) const { return onepass::round(*this, decimals); }
Tensor Tensor::floor() const { return onepass::floor(*this); }
Tensor Tensor::ceil() const { return onepass::ceil(*this); }
Tensor Tensor::trunc() const { return onepass::trunc(*this); }
Tensor Tensor::square() const { return onepass::square(*this); }
Tensor Tensor::reciprocal() const { return onepass::reciprocal(*this); }
Tensor Tensor::erf() const { return onepass::erf(*this); }
Tensor Tensor::sigmoid() const { return onepass::sigmoid(*this); }
Tensor Tensor::sign() const { return onepass::sign(*this); }
Tensor Tensor::relu() const { return onepass::relu(*this); }
Tensor Tensor::expm1() const { return onepass::expm1(*this); }
Tensor Tensor::asin() const { return onepass::asin(*this); }
Tensor Tensor::acos() const { return onepass::acos(*this); }
Tensor Tensor::atan() const { return onepass::atan(*this); }
Tensor Tensor::sinh() const { return onepass::sinh(*this); }
Tensor Tensor::cosh() const { return onepass::cosh(*this); }
Tensor Tensor::asinh() const { return onepass::asinh(*this); }
Tensor Tensor::acosh() const { return onepass::acosh(*this); }
Tensor Tensor::atanh() const { return onepass::atanh(*this); }
Tensor Tensor::atan2(const Operand& other) const { return onepass::atan2(*this, other); }
Tensor Tensor::lerp(const Operand& end, const Operand& weight) const { return onepass::lerp(*this, end, weight); }
Tensor Tensor::isnan() const { return onepass::isnan(*this); }
Tensor Tensor::isinf() const { return onepass::isinf(*this); }
Tensor Tensor::isfinite() const { return onepass::isfinite(*this); }
Tensor Tensor::pow(const Operand& exponent) const { return onepass::pow(*this, exponent); }
Tensor Tensor::clamp(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  return onepass::clamp(*this, min, max);
}
Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value) const {
  return onepass::masked_fill(*this, mask, value);
}
Tensor Tensor::exp(bool fastmath) const { return onepass::exp(*this, fastmath); }
Tensor Tensor::exp2(bool fastmath) const { return onepass::exp2(*this, fastmath); }
Tensor Tensor::exp10(bool fastmath) const { return onepass::exp10(*this, fastmath); }
Tensor Tensor::log(bool fastmath) const { return onepass::log(*this, fastmath); }
Tensor Tensor::log2(bool fastmath) const { return onepass::log2(*this, fastmath); }
Tensor Tensor::log10(bool fastmath) const { return onepass::log10(*this, fastmath); }
Tensor Tensor::log1p(bool fastmath) const { return onepass::log1p(*this, fastmath); }
Tensor Tensor::sin(bool fastmath) const { return onepass::sin(*this, fastmath); }
Tensor Tensor::cos(bool fastmath) const { return onepass::cos(*this, fastmath); }
Tensor Tensor::tan(bool fastmath) const { return onepass::tan(*this, fastmath); }
Tensor Tensor::tanh(bool fastmath) const { return onepass::tanh(*this, fastmath); }
Tensor Tensor::sqrt(bool fastmath) const { return onepass::sqrt(*this, fastmath); }
Tensor Tensor::rsqrt(bool fastmath) const { return onepass::rsqrt(*this, fastmath); }

Tensor Tensor::sum(const Axes& dim, bool keepdim) const { return onepass::sum(*this, dim, keepdim); }
Tensor Tensor::mean(const Axes& dim, bool keepdim) const { return onepass::mean(*this, dim, keepdim); }
Tensor Tensor::amax(const Axes& dim, bool keepdim) const { return onepass::amax(*this, dim, keepdim); }
Tensor Tensor::amin(const Axes& dim, bool keepdim) const { return onepass::amin(*this, dim, keepdim); }
Tensor Tensor::prod(const Axes& dim, bool keepdim) const { return onepass::prod(*this, dim, keepdim); }
Tensor Tensor::var(const Axes& dim, double correction, bool keepdim) const {
  return onepass::var(*this, dim, correction, keepdim);
}
Tensor Tensor::std(const Axes& dim, double correction, bool keepdim) const {
  return onepass::std(*this, dim, correction, keepdim);
}
std::pair<Tensor, Tensor> Tensor::var_mean(const Axes& dim, double correction, bool keepdim) const {
  return onepass::var_mean(*this, dim, correction, keepdim);
}
Tensor Tensor::argmax(const Axes& dim, bool keepdim) const { return onepass::argmax(*this, dim, keepdim); }
Tensor Tensor::argmin(const Axes& dim, bool keepdim) const { return onepass::argmin(*this, dim, keepdim); }
Tensor Tensor::softmax(const Axes& dim) const { return onepass::softmax(*this, dim); }
Tensor Tensor::log_softmax(const Axes& dim) const { return onepass::log_softmax(*this, dim); }
Tensor Tensor::logsumexp(const Axes& dim, bool keepdim) const { return onepass::logsumexp(*this, dim, keepdim); }
Tensor Tensor::l1_norm(const Axes& dim, bool keepdim) const { return onepass::l1_norm(*this, dim, keepdim); }
Tensor Tensor::l2_norm(const Axes& dim, bool keepdim) const { return onepass::l2_norm(*this, dim, keepdim); }
Tensor Tensor::inf_norm(const Axes& dim, bool keepdim) const { return onepass::inf_norm(*this, dim, keepdim); }
Tensor Tensor::vector_norm(double ord, const Axes& dim, bool keepdim) const {
  return onepass::vector_norm(*this, ord, dim, keepdim);
}
Tensor Tensor::cumsum(const Axes& dim) const { return onepass::cumsum(*this, dim); }
Tensor Tensor::cumprod(const Axes& dim) const { return onepass::cumprod(*this, dim); }
std::pair<Tensor, Tensor> Tensor::cummax(int64_t dim) const { return onepass::cummax(*this, dim); }
std::pair<Tensor, Tensor> Tensor::cummin(int64_t dim) const { return onepass::cummin(*this, dim); }
Tensor Tensor::logcumsumexp(int64_t dim) const { return onepass::logcumsumexp(*this, dim); }
Tensor Tensor::all(const Axes& dim, bool keepdim) const { return onepass::all(*this, dim, keepdim); }
Tensor Tensor::any(const Axes& dim, bool keepdim) const { return onepass::any(*this, dim, keepdim); }
Tensor Tensor::count_nonzero(const Axes& dim) const { return onepass::count_nonzero(*this, dim); }

std::pair<Tensor, Tensor> Tensor::sort(int64_t dim, bool descending) const {
  return onepass::sort(*this, dim, descending);
}
Tensor Tensor::argsort(int64_t dim, bool descending) const { return onepass::argsort(*this, dim, descending); }
std::pair<Tensor, Tensor> Tensor::topk(int64_t k, int64_t dim, bool largest) const {
  return onepass::topk(*this, k, dim, largest);
}
std::pair<Tensor, Tensor> Tensor::kthvalue(int64_t k, int64_t dim, bool keepdim) const {
  return onepass::kthvalue(*this, k, dim, keepdim);
}
std::pair<Tensor, Tensor> Tensor::median(int64_t dim, bool keepdim) const {
  return onepass::median(*this, dim, keepdim);
}
Tensor Tensor::median() const { return onepass::median(*this); }
Tensor Tensor::filter_logits(const Filters& filters) const { return onepass::filter_logits(*this, filters); }
Tensor Tensor::sample(const SampleOptions& options) const { return onepass::sample(*this, options); }
Tensor Tensor::sample() const { return onepass::sample(*this); }
Tensor Tensor::multinomial(int64_t num_samples, bool replacement, const Seed& seed) const {
  return onepass::multinomial(*this, num_samples, replacement, seed);
}
Tensor Tensor::multinomial(int64_t num_samples, bool replacement) const {
  return onepass::multinomial(*this, num_samples, replacement);
}

}  // namespace onepass
