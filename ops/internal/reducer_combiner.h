#pragma once

#include "ops/internal/call.h"
#include "ops/objects/reducer.h"
#include "uop/combiner.h"

namespace onepass::api {

/// The combiner of `reducer` for these states of single elements. Fails unless there is one for each member.
CombinerPtr combiner_for(const Call& call, const Reducer& reducer, const UOps& elements);

}  // namespace onepass::api
