#pragma once

#include <functional>
#include <nlohmann/json.hpp>

namespace onepass::bench {

using Channel = std::function<void(const nlohmann::json&)>;

/// Runs `body` in a forked process, and passes what it sends to `receive`. Returns what killed the child, or "" if
/// `body` returned. If `body` throws, so does this. The caller must not have started a device or a thread.
std::string run_child(const std::function<void(const Channel& parent)>& body, const Channel& receive);

}  // namespace onepass::bench
