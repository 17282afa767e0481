#pragma once

#include <nanobind/nanobind.h>

namespace onepass::python {

void bind_guards(nanobind::module_& module);

}  // namespace onepass::python
