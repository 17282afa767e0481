#pragma once

#include <string>

#include "uop/uop.h"

namespace onepass {

/// Such as "f32[8, 128]".
std::string type_string(DType dtype, std::span<const int64_t> shape);
inline std::string type_string(const UOp& u) { return type_string(u.dtype(), u.shape()); }
/// Such as "axis 1" or "axes 0, 2".
std::string axes_string(AxisSet axes);
/// A node's op and arg, such as "reduce_axis max axis 1".
std::string label(const UOp& u);
/// One line per node, each naming its sources by their line.
std::string listing(std::span<const UOp> ordered);

}  // namespace onepass
