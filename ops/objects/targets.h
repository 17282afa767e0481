#pragma once

#include <functional>
#include <string>

#include "../tensor.h"

/// A target is an outside set of kernels that serves operator objects in place of the built-in ones.
///
/// An operator uses its own `target`, else the process's default, else the one target whose detector accepts the
/// input's device, else the built-in kernels. Its first call that succeeds fixes the choice.
namespace onepass::ops {

/// The name that asks for the built-in kernels.
inline constexpr const char* BUILTIN = "builtin";  // NOLINT(readability-identifier-naming): TileOPs' name.

/// What a kernel is built for.
struct Signature {
  Device device;
  DType dtype;
  Shape shape;
};

/// The arguments that an operator was constructed with. Those that it does not take are absent.
struct Arguments {
  Axes dim = std::nullopt;
  std::optional<bool> keepdim = std::nullopt;
  std::optional<double> correction = std::nullopt;
  std::optional<double> ord = std::nullopt;
  std::optional<DType> dtype = std::nullopt;  ///< The input is cast to it first, and the result has it.
};

/// Computes an operator's results: two for VarMeanFwdOp, else one.
using Kernel = std::function<Tensors(const Tensor& x)>;
/// Each operator object keeps what its builder returns for a signature. Threads that race on a new one may each build.
using Builder = std::function<Kernel(const Signature& input, const Arguments& arguments)>;
using Detector = std::function<bool(Device device)>;

/// `op` is a class name, such as "SumFwdOp". Throws if the target has a builder for it already.
void register_builder(const std::string& op, const std::string& target, Builder builder);
/// Throws if the target has a detector already.
void register_detector(const std::string& target, Detector detector);
/// Forgets all that was registered for `target`. Operators that have chosen it keep it.
void unregister_target(const std::string& target);
std::vector<std::string> registered_targets();

void set_default_target(const std::optional<std::string>& target);
std::optional<std::string> default_target();

}  // namespace onepass::ops
