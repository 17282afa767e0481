#pragma once

#include "uop/uop.h"

/// What a forward pass saves for its backward pass: the results of reductions that are small beside the inputs that
/// they come from, such as a row's mean, or the maximum and the sum inside a softmax. All else is computed again.
///
/// These functions read the ops of a user's nodes, and so need the graph's lock.
namespace onepass {

/// The statistics to realize along with `roots`, for a `grad` that may follow. It spells out the softmaxes beneath
/// them, in place.
UOps statistics_beneath(const UOps& roots);

/// The statistics that the traced `gradients` need. They do not depend on any Param, which stands for the gradient of
/// an output.
UOps statistics_for(const UOps& gradients);

/// `gradients`, reading each of `saved` in place of whatever is computed in the same way as its statistic.
/// The results cannot be differentiated again.
UOps reading_saved(const UOps& gradients, const UOps& statistics, const UOps& saved);

}  // namespace onepass
