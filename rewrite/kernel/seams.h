#pragma once

#include "uop/uop.h"

namespace onepass {

/// An expanded tensor graph in which no `cat` or `pad` lengthens the rows of a product that are only reduced, gathered
/// from or cut back again, as a sink's score lengthens those of attention. Each piece of such a row is worked on by
/// itself, so that the product's results can stay in their tiles.
///
///     reduce(f(cat(a, b)))       becomes  combine(reduce(f(a)), reduce(f(b)))
///     f(cat(a, b))[:, :length]   becomes  f(a)
UOps cut_at_seams(const UOps& outputs);

}  // namespace onepass
