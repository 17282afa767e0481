#pragma once

#include <stdexcept>

namespace onepass {

/// The one exception that onepass throws. The engine stays usable after it.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace onepass
