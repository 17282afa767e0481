#pragma once

#include "engine/step.h"

namespace onepass::engine {

/// The kernel in whichever of its candidate layouts runs fastest on these buffers and gives the same results as the
/// first. The winner is stored on disk, and is taken from there without timing when the same kernel is tuned again.
Step tune(Runtime& runtime, const Kernel& kernel, const Bindings& bindings);

}  // namespace onepass::engine
