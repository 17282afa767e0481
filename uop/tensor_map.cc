#include "uop/tensor_map.h"

#include <algorithm>

#include "uop/fail.h"

namespace onepass {
namespace {

int argument_of(const UOp& u, const Program& program) {
  const auto found = std::ranges::find(program.params, u);
  if (found == program.params.end()) fail("internal error: a tensor map is made of a ", name_of(u.op()));
  return static_cast<int>(found - program.params.begin());
}

}  // namespace

TensorMap::TensorMap(const UOp& u, const Program& program)
    : element_bytes(size_of(u.dtype())),
      lines(static_cast<int>(u.arg<arg::Id>().value)),
      memory(argument_of(u.src(0), program)),
      offset(argument_of(u.src(1), program)),
      extents{argument_of(u.src(2), program)} {
  for (size_t i = 3; i + 1 < u.src().size(); i += 2) {
    extents.push_back(argument_of(u.src(i), program));
    strides.push_back(argument_of(u.src(i + 1), program));
  }
}

}  // namespace onepass
