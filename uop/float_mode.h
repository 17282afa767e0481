#pragma once

#include <fenv.h>  // NOLINT(modernize-deprecated-headers): <cfenv> does not have femode_t.

namespace onepass {

/// While one is alive, this thread's arithmetic keeps subnormals, rounds to nearest and does not trap, whatever the
/// host has asked for, as with torch.set_flush_denormal. Threads inherit that mode, so a pool's workers need one too.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    fegetmode(&outer_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatMode(const DefaultFloatMode& /*outer*/) : DefaultFloatMode() {}
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { fesetmode(&outer_); }

 private:
  femode_t outer_;
};

}  // namespace onepass
