#pragma once

#include <absl/strings/str_cat.h>

#include "uop/error.h"

namespace onepass {

/// Throws an Error whose message is the concatenation of `parts`.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(absl::StrCat(parts...));
}

}  // namespace onepass
