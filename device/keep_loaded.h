#pragma once

#include <dlfcn.h>

namespace onepass {

/// Makes `dlclose` leave in memory the shared library that holds this copy of onepass, if there is one, and what that
/// links to. Call it before handing code to a thread that we cannot join.
static inline void keep_code_loaded() {
  Dl_info self = {};
  dladdr(reinterpret_cast<void*>(&keep_code_loaded), &self);
  dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace onepass
