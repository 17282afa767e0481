#pragma once

#include "python/bindings/scope.h"

namespace onepass::python {

void bind_scatters(const Scope& scope);

}  // namespace onepass::python
