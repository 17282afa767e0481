#pragma once

#include <map>

#include "../../uop/layout.h"
#include "targets.h"

/// The operators as objects, under TileOPs' names. Build one once and call it on any tensors, from any thread:
///
///     const ops::L2NormFwdOp norm({.dim = -1, .keepdim = true});
///     const Tensor n = norm(x);
///
/// Their results are those of the functions in reductions.h, and as lazy.
namespace onepass::ops {

/// Replaces an operator's built-in kernel, or pins its layout. An outside target ignores it. Any key but the operator's
/// own is an error; see `Operator::kernel_key`.
using KernelMap = std::map<std::string, std::variant<Builder, RegisterLayout>>;

/// Which kernels serve an operator. These three also end each of the option structs.
struct Dispatch {
  std::optional<std::string> target = std::nullopt;
  KernelMap kernel_map = {};
  bool tune = false;  ///< Time the built-in kernel's candidate layouts for each new shape, and keep the fastest.
};

/// Any of the operators, chosen at run time. Copies share their choice of target and their kernels.
class Operator {
 public:
  /// `name` is a class name, such as "SumFwdOp". An absent `keepdim`, `correction` or `ord` has its default.
  Operator(const std::string& name, Arguments arguments, const Dispatch& dispatch = {});

  [[nodiscard]] const char* name() const;
  /// "reduce", "argreduce", "softmax_fwd", "logsumexp_fwd", "vector_norm", "cumulative_fwd" or "logical_reduce".
  [[nodiscard]] const char* kernel_key() const;
  [[nodiscard]] const Arguments& arguments() const;
  /// The target that serves it, or BUILTIN; absent until a call has succeeded.
  [[nodiscard]] std::optional<std::string> chosen_target() const;

  /// All of its results.
  [[nodiscard]] Tensors run(const Tensor& x) const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

// Sums, means, products, softmaxes, norms and scans take a `dtype`. The others refuse one.

struct AxesOptions {
  Axes dim = std::nullopt;
  bool keepdim = false;
  std::optional<DType> dtype = std::nullopt;
  std::optional<std::string> target = std::nullopt;
  KernelMap kernel_map = {};
  bool tune = false;
  [[nodiscard]] Arguments arguments() const { return {.dim = dim, .keepdim = keepdim, .dtype = dtype}; }
};

struct LastAxisOptions {
  Axes dim = -1;
  bool keepdim = false;
  std::optional<DType> dtype = std::nullopt;
  std::optional<std::string> target = std::nullopt;
  KernelMap kernel_map = {};
  bool tune = false;
  [[nodiscard]] Arguments arguments() const { return {.dim = dim, .keepdim = keepdim, .dtype = dtype}; }
};

struct VarianceOptions {
  Axes dim = std::nullopt;
  double correction = 1;
  bool keepdim = false;
  std::optional<std::string> target = std::nullopt;
  KernelMap kernel_map = {};
  bool tune = false;
  [[nodiscard]] Arguments arguments() const { return {dim, keepdim, correction}; }
};

struct NormOptions {
  std::optional<double> ord = std::nullopt;  ///< 1, 2 or infinity: by default the operator's own, or else 2.
  Axes dim = std::nullopt;
  bool keepdim = false;
  std::optional<DType> dtype = std::nullopt;
  std::optional<std::string> target = std::nullopt;
  KernelMap kernel_map = {};
  bool tune = false;
  [[nodiscard]] Arguments arguments() const { return {.dim = dim, .keepdim = keepdim, .ord = ord, .dtype = dtype}; }
};

struct DimOptions {
  Axes dim = std::nullopt;
  std::optional<DType> dtype = std::nullopt;
  std::optional<std::string> target = std::nullopt;
  KernelMap kernel_map = {};
  bool tune = false;
  [[nodiscard]] Arguments arguments() const { return {.dim = dim, .dtype = dtype}; }
};

struct CumulativeOptions {
  Axes dim = -1;
  std::optional<DType> dtype = std::nullopt;
  std::optional<std::string> target = std::nullopt;
  KernelMap kernel_map = {};
  bool tune = false;
  [[nodiscard]] Arguments arguments() const { return {.dim = dim, .dtype = dtype}; }
};

/// An operator whose result type is known: a tensor, or a pair of them.
template <class Result>
class Returning : public Operator {
 public:
  [[nodiscard]] Result forward(const Tensor& x) const {
    Tensors results = run(x);
    if constexpr (std::is_same_v<Result, Tensor>) {
      return std::move(results[0]);
    } else {
      return {std::move(results[0]), std::move(results[1])};
    }
  }
  [[nodiscard]] Result operator()(const Tensor& x) const { return forward(x); }

 protected:
  using Operator::Operator;
};

/// The base of the two scans.
class CumulativeOp : public Returning<Tensor> {
 protected:
  using Returning::Returning;
};

// clang-format off
#define ONEPASS_OPERATOR(Name, OptionsType, ...)                                                     \
  class Name : public __VA_ARGS__ {                                                                  \
   public:                                                                                           \
    using Options = OptionsType;                                                                     \
    explicit Name(const Options& options = {})                                                       \
        : __VA_ARGS__(#Name, options.arguments(), {options.target, options.kernel_map, options.tune}) {} \
  }
// clang-format on

ONEPASS_OPERATOR(SumFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(MeanFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(AmaxFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(AminFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(ProdFwdOp, LastAxisOptions, Returning<Tensor>);
ONEPASS_OPERATOR(VarFwdOp, VarianceOptions, Returning<Tensor>);
ONEPASS_OPERATOR(StdFwdOp, VarianceOptions, Returning<Tensor>);
ONEPASS_OPERATOR(VarMeanFwdOp, VarianceOptions, Returning<std::pair<Tensor, Tensor>>);
ONEPASS_OPERATOR(ArgmaxFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(ArgminFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(SoftmaxFwdOp, DimOptions, Returning<Tensor>);
ONEPASS_OPERATOR(LogSoftmaxFwdOp, DimOptions, Returning<Tensor>);
ONEPASS_OPERATOR(LogSumExpFwdOp, LastAxisOptions, Returning<Tensor>);
ONEPASS_OPERATOR(VectorNormFwdOp, NormOptions, Returning<Tensor>);
ONEPASS_OPERATOR(L1NormFwdOp, NormOptions, Returning<Tensor>);
ONEPASS_OPERATOR(L2NormFwdOp, NormOptions, Returning<Tensor>);
ONEPASS_OPERATOR(InfNormFwdOp, NormOptions, Returning<Tensor>);
ONEPASS_OPERATOR(CumsumFwdOp, CumulativeOptions, CumulativeOp);
ONEPASS_OPERATOR(CumprodFwdOp, CumulativeOptions, CumulativeOp);
ONEPASS_OPERATOR(AllFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(AnyFwdOp, AxesOptions, Returning<Tensor>);
ONEPASS_OPERATOR(CountNonzeroFwdOp, DimOptions, Returning<Tensor>);

#undef ONEPASS_OPERATOR

}  // namespace onepass::ops
