#pragma once

#include <iosfwd>
#include <memory>
#include <string_view>
#include <type_traits>
#include <variant>

#include "../uop/device.h"
#include "arguments.h"

namespace onepass {

class Operand;
struct Filters;
struct SampleOptions;

/// A cheap handle to a lazy array. Nothing runs until it is realized or read.
///
/// A computed tensor keeps the value that it had when its expression was written. Copies of a handle, and views, share
/// their elements and see each other's `assign`s. Any number of threads may use one tensor.
class Tensor {
 public:
  struct Impl;

  /// A handle to nothing, to be given a tensor later. Every other use of it throws.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  [[nodiscard]] bool defined() const { return impl_ != nullptr; }
  [[nodiscard]] const Impl& impl() const;

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  [[nodiscard]] int64_t size(int64_t dim) const;
  [[nodiscard]] int64_t numel() const;
  /// In elements. They hold before the tensor is realized, and after.
  [[nodiscard]] Shape strides() const;
  [[nodiscard]] bool is_contiguous() const;
  [[nodiscard]] bool is_read_only() const;
  [[nodiscard]] bool is_realized() const;
  /// Whether this handle stands for a number; see `as_number`.
  [[nodiscard]] bool is_number() const { return is_number_; }

  /// Queues the work that computes it, and does not wait.
  Tensor realize() const;  // NOLINT(modernize-use-nodiscard)
  /// Realizes it and returns the device's address of its first element, without waiting. The address is good for as
  /// long as a handle or view of the tensor lives.
  [[nodiscard]] void* data() const;

  /// Realizes it, waits, and writes its elements to the host in row-major order, converted to `as` if that is given.
  /// Throws if a kernel has met bad data, such as an index out of range.
  void read(void* to, std::optional<DType> as = std::nullopt) const;
  /// `read` into a vector of a C++ number or std::complex.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values(static_cast<size_t>(numel()));
    read(values.data(), dtype_of<T>());
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  /// The value of a tensor of one element.
  template <class T = double>
  [[nodiscard]] T item() const {
    T value{};
    read_item(&value, dtype_of<T>());
    return value;
  }

  /// Replaces its elements with `value`, broadcast and cast, all of which is read before any is written. Like other
  /// work it is lazy: borrowed memory changes when the tensor is realized. Expressions written earlier keep the old
  /// values. Throws for read-only memory, and for a view in which elements overlap, such as an expanded one.
  Tensor assign(const Operand& value) const;  // NOLINT(modernize-use-nodiscard)

  /// Marks its elements as ones that `grad` may be asked about, and returns it. Its views, and the tensor that it is a
  /// view of, share the mark. What is computed from it from now on requires grad too, and keeps its graph when it is
  /// realized. An `assign` to a marked tensor is an update: the new elements are marked, and no gradient passes them.
  Tensor requires_grad_(bool required = true) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] bool requires_grad() const;

  /// These two return the tensor itself if there is nothing to change.
  [[nodiscard]] Tensor to(DType dtype) const;
  [[nodiscard]] Tensor to(Device device) const;

  // The rest are the functions of the same names.

  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  [[nodiscard]] Tensor view(const Shape& shape) const;
  [[nodiscard]] Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  [[nodiscard]] Tensor permute(const Shape& dims) const;
  [[nodiscard]] Tensor transpose(int64_t dim0, int64_t dim1) const;
  [[nodiscard]] Tensor expand(const Shape& shape) const;
  [[nodiscard]] Tensor squeeze(const Axes& dim = std::nullopt) const;
  [[nodiscard]] Tensor unsqueeze(int64_t dim) const;
  [[nodiscard]] Tensor slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end = std::nullopt,
                             int64_t step = 1) const;
  [[nodiscard]] Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  [[nodiscard]] Tensor select(int64_t dim, int64_t index) const;
  [[nodiscard]] Tensor operator[](int64_t index) const { return select(0, index); }
  [[nodiscard]] Tensor contiguous() const;
  [[nodiscard]] Tensor clone() const;
  [[nodiscard]] Tensor detach() const;
  [[nodiscard]] Tensor flip(const Axes& dims) const;
  [[nodiscard]] Tensor pad(const Shape& widths, Scalar value = 0) const;
  [[nodiscard]] std::vector<Tensor> split(int64_t size, int64_t dim = 0) const;
  [[nodiscard]] std::vector<Tensor> split_with_sizes(const Shape& sizes, int64_t dim = 0) const;
  [[nodiscard]] std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  [[nodiscard]] std::vector<Tensor> unbind(int64_t dim = 0) const;
  [[nodiscard]] Tensor repeat(const Shape& repeats) const;
  [[nodiscard]] Tensor repeat_interleave(int64_t repeats, std::optional<int64_t> dim = std::nullopt) const;
  [[nodiscard]] Tensor repeat_interleave(const Tensor& repeats, std::optional<int64_t> dim = std::nullopt,
                                         std::optional<int64_t> output_size = std::nullopt) const;
  [[nodiscard]] Tensor roll(const Shape& shifts, const Shape& dims = {}) const;
  [[nodiscard]] Tensor tril(int64_t diagonal = 0) const;
  [[nodiscard]] Tensor triu(int64_t diagonal = 0) const;
  [[nodiscard]] Tensor gather(int64_t dim, const Tensor& index) const;
  [[nodiscard]] Tensor index_select(int64_t dim, const Tensor& index) const;
  [[nodiscard]] Tensor scatter(int64_t dim, const Tensor& index, const Operand& src) const;
  [[nodiscard]] Tensor scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const;
  [[nodiscard]] Tensor scatter_reduce(int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                                      bool include_self = true) const;
  [[nodiscard]] Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha = 1) const;
  [[nodiscard]] Tensor index_put(const std::vector<std::optional<Tensor>>& indices, const Operand& values,
                                 bool accumulate = false) const;
  [[nodiscard]] Tensor bincount(const std::optional<Tensor>& weights = std::nullopt, int64_t minlength = 0) const;

  [[nodiscard]] Tensor matmul(const Tensor& other) const;

  [[nodiscard]] Tensor bitcast(DType dtype) const;
  [[nodiscard]] Tensor neg() const;
  [[nodiscard]] Tensor abs() const;
  [[nodiscard]] Tensor round(int64_t decimals = 0) const;
  [[nodiscard]] Tensor floor() const;
  [[nodiscard]] Tensor ceil() const;
  [[nodiscard]] Tensor trunc() const;
  [[nodiscard]] Tensor square() const;
  [[nodiscard]] Tensor reciprocal() const;
  [[nodiscard]] Tensor erf() const;
  [[nodiscard]] Tensor sigmoid() const;
  [[nodiscard]] Tensor sign() const;
  [[nodiscard]] Tensor relu() const;
  [[nodiscard]] Tensor expm1() const;
  [[nodiscard]] Tensor asin() const;
  [[nodiscard]] Tensor acos() const;
  [[nodiscard]] Tensor atan() const;
  [[nodiscard]] Tensor sinh() const;
  [[nodiscard]] Tensor cosh() const;
  [[nodiscard]] Tensor asinh() const;
  [[nodiscard]] Tensor acosh() const;
  [[nodiscard]] Tensor atanh() const;
  [[nodiscard]] Tensor atan2(const Operand& other) const;
  [[nodiscard]] Tensor lerp(const Operand& end, const Operand& weight) const;
  [[nodiscard]] Tensor isnan() const;
  [[nodiscard]] Tensor isinf() const;
  [[nodiscard]] Tensor isfinite() const;
  [[nodiscard]] Tensor pow(const Operand& exponent) const;
  [[nodiscard]] Tensor clamp(const std::optional<Operand>& min, const std::optional<Operand>& max) const;
  [[nodiscard]] Tensor masked_fill(const Tensor& mask, const Operand& value) const;
  [[nodiscard]] Tensor exp(bool fastmath = false) const;
  [[nodiscard]] Tensor exp2(bool fastmath = false) const;
  [[nodiscard]] Tensor exp10(bool fastmath = false) const;
  [[nodiscard]] Tensor log(bool fastmath = false) const;
  [[nodiscard]] Tensor log2(bool fastmath = false) const;
  [[nodiscard]] Tensor log10(bool fastmath = false) const;
  [[nodiscard]] Tensor log1p(bool fastmath = false) const;
  [[nodiscard]] Tensor sin(bool fastmath = false) const;
  [[nodiscard]] Tensor cos(bool fastmath = false) const;
  [[nodiscard]] Tensor tan(bool fastmath = false) const;
  [[nodiscard]] Tensor tanh(bool fastmath = false) const;
  [[nodiscard]] Tensor sqrt(bool fastmath = false) const;
  [[nodiscard]] Tensor rsqrt(bool fastmath = false) const;

  [[nodiscard]] Tensor sum(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor mean(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor amax(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor amin(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor prod(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor var(const Axes& dim = std::nullopt, double correction = 1, bool keepdim = false) const;
  [[nodiscard]] Tensor std(const Axes& dim = std::nullopt, double correction = 1, bool keepdim = false) const;
  [[nodiscard]] std::pair<Tensor, Tensor> var_mean(const Axes& dim = std::nullopt, double correction = 1,
                                                   bool keepdim = false) const;
  [[nodiscard]] Tensor argmax(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor argmin(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor softmax(const Axes& dim = std::nullopt) const;
  [[nodiscard]] Tensor log_softmax(const Axes& dim = std::nullopt) const;
  [[nodiscard]] Tensor logsumexp(const Axes& dim = -1, bool keepdim = false) const;
  [[nodiscard]] Tensor l1_norm(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor l2_norm(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor inf_norm(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor vector_norm(double ord = 2, const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor cumsum(const Axes& dim = -1) const;
  [[nodiscard]] Tensor cumprod(const Axes& dim = std::nullopt) const;
  [[nodiscard]] std::pair<Tensor, Tensor> cummax(int64_t dim = -1) const;
  [[nodiscard]] std::pair<Tensor, Tensor> cummin(int64_t dim = -1) const;
  [[nodiscard]] Tensor logcumsumexp(int64_t dim = -1) const;
  [[nodiscard]] Tensor all(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor any(const Axes& dim = std::nullopt, bool keepdim = false) const;
  [[nodiscard]] Tensor count_nonzero(const Axes& dim = std::nullopt) const;

  [[nodiscard]] std::pair<Tensor, Tensor> sort(int64_t dim = -1, bool descending = false) const;
  [[nodiscard]] Tensor argsort(int64_t dim = -1, bool descending = false) const;
  [[nodiscard]] std::pair<Tensor, Tensor> topk(int64_t k, int64_t dim = -1, bool largest = true) const;
  [[nodiscard]] std::pair<Tensor, Tensor> kthvalue(int64_t k, int64_t dim = -1, bool keepdim = false) const;
  [[nodiscard]] std::pair<Tensor, Tensor> median(int64_t dim, bool keepdim = false) const;
  [[nodiscard]] Tensor median() const;
  [[nodiscard]] Tensor filter_logits(const Filters& filters) const;
  [[nodiscard]] Tensor sample(const SampleOptions& options) const;
  [[nodiscard]] Tensor sample() const;
  [[nodiscard]] Tensor multinomial(int64_t num_samples, bool replacement, const std::optional<Operand>& seed) const;
  [[nodiscard]] Tensor multinomial(int64_t num_samples, bool replacement = false) const;

 private:
  friend Tensor as_number(const Tensor& x);

  void read_item(void* to, DType as) const;

  std::shared_ptr<const Impl> impl_;
  bool is_number_ = false;
};

using Tensors = std::vector<Tensor>;

/// A tensor or a C++ number, for the arguments that may be either.
class Operand {
 public:
  Operand(Tensor tensor) : value_(std::move(tensor)) {}
  Operand(Scalar scalar) : value_(scalar) {}
  template <Number T>
  Operand(T number) : value_(Scalar(number)) {}

  /// One of these two is null.
  [[nodiscard]] const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  [[nodiscard]] const Scalar* scalar() const { return std::get_if<Scalar>(&value_); }
  /// Whether it is a number, or a tensor that stands for one.
  [[nodiscard]] bool is_number() const { return scalar() != nullptr || tensor()->is_number(); }

 private:
  std::variant<Tensor, Scalar> value_;
};

/// Reads the tensor and prints it as nested lists, leaving out the middle of a large one.
std::ostream& operator<<(std::ostream& out, const Tensor& x);

}  // namespace onepass
