#include "ops/warning.h"

#include <cstdio>
#include <memory>
#include <mutex>

namespace onepass {
namespace {

/// Shared, so that no user's code runs under the lock, not even a copy constructor.
struct Current {
  std::mutex mutex;
  std::shared_ptr<const WarningHandler> handler = std::make_shared<const WarningHandler>();
};

// Leaked: the handler may belong to an interpreter that is gone by the time of the static destructors.
Current& current() {
  static auto* const instance = new Current;
  return *instance;
}

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  auto other = std::make_shared<const WarningHandler>(std::move(handler));
  {
    const std::lock_guard lock(current().mutex);
    current().handler.swap(other);
  }
  return *other;
}

void warn(Warning kind, const std::string& message) {
  std::unique_lock lock(current().mutex);
  const std::shared_ptr<const WarningHandler> handler = current().handler;
  lock.unlock();
  if (*handler) {
    (*handler)(kind, message);
  } else {
    std::fprintf(stderr, "onepass: warning: %s\n", message.c_str());
  }
}

}  // namespace onepass
