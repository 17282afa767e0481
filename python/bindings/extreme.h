#pragma once

#include "python/bindings/bindings.h"

namespace onepass::python {

/// The named tuple of values and their indices.
class Extreme : public nb::object {
  NB_OBJECT_DEFAULT(Extreme, object, "onepass._types.Extreme", PyTuple_Check)
};

inline Extreme extreme_of(const std::pair<Tensor, Tensor>& found) {
  return nb::borrow<Extreme>(nb::module_::import_("onepass._types").attr("Extreme")(found.first, found.second));
}

}  // namespace onepass::python
