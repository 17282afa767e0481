#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace onepass {

enum class Warning : uint8_t {
  Deprecated,  ///< Such as a softmax without `dim`.
  Suspicious,  ///< Such as a variance with no degrees of freedom.
};

/// It runs on the thread whose call caused the warning, and may throw to make that call fail.
using WarningHandler = std::function<void(Warning kind, const std::string& message)>;

/// Sends the process's warnings to `handler`, or to stderr if it is empty, as at the start. Returns the one before.
WarningHandler set_warning_handler(WarningHandler handler);

/// Passes a warning to the handler.
void warn(Warning kind, const std::string& message);

}  // namespace onepass
