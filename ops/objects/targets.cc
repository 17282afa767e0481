#include "ops/objects/targets.h"

#include <absl/strings/str_join.h>

#include <map>
#include <mutex>

#include "ops/objects/target_choice.h"
#include "uop/fail.h"

namespace onepass {
namespace {

// Users' functions are shared, so that none is called, copied or destroyed under the lock.
struct Target {
  std::shared_ptr<const ops::Detector> detector;
  std::map<std::string, std::shared_ptr<const ops::Builder>> builders;
};

struct Registry {
  std::map<std::string, Target> targets;
  std::optional<std::string> default_target;
};

std::mutex registry_mutex;

// Leaked: the functions may belong to an interpreter that is gone by the time of the static destructors.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

Registry snapshot() {
  const std::lock_guard lock(registry_mutex);
  return registry();
}

void check_registration(const char* function, const std::string& target, bool callable) {
  if (target.empty() || target == ops::BUILTIN) fail(function, ": a target cannot be named '", target, "'");
  if (!callable) fail(function, ": the function for target '", target, "' is empty");
}

std::string detected_target(const char* op, const Registry& known, Device device) {
  std::vector<std::string> accepting;
  for (const auto& [name, target] : known.targets) {
    if (target.detector != nullptr && (*target.detector)(device)) accepting.push_back(name);
  }
  if (accepting.size() > 1) {
    fail(op, ": the targets ", absl::StrJoin(accepting, " and "), " each accept ", device.str(),
         "; name one as `target`");
  }
  return accepting.empty() ? ops::BUILTIN : accepting[0];
}

}  // namespace

api::TargetChoice api::choose_target(const char* op, const std::optional<std::string>& requested, Device device) {
  const Registry known = snapshot();
  const std::optional<std::string>& named = requested ? requested : known.default_target;
  const std::string name = named ? *named : detected_target(op, known, device);
  if (name == ops::BUILTIN) return {name, nullptr};

  const auto target = known.targets.find(name);
  if (target == known.targets.end()) {
    std::string names = ops::BUILTIN;
    for (const auto& entry : known.targets) absl::StrAppend(&names, ", ", entry.first);
    fail(op, ": there is no target '", name, "'; use one of ", names);
  }
  const auto builder = target->second.builders.find(op);
  if (builder == target->second.builders.end()) {
    fail(op, ": the target '", name, "' has no builder for it; register one, or pass BUILTIN as `target`");
  }
  return {name, builder->second};
}

namespace ops {

void register_builder(const std::string& op, const std::string& target, Builder builder) {
  check_registration("register_builder", target, builder != nullptr);
  const auto shared = std::make_shared<const Builder>(std::move(builder));
  const std::lock_guard lock(registry_mutex);
  if (!registry().targets[target].builders.emplace(op, shared).second) {
    fail("register_builder: the target '", target, "' already has a builder for ", op);
  }
}

void register_detector(const std::string& target, Detector detector) {
  check_registration("register_detector", target, detector != nullptr);
  const auto shared = std::make_shared<const Detector>(std::move(detector));
  const std::lock_guard lock(registry_mutex);
  std::shared_ptr<const Detector>& slot = registry().targets[target].detector;
  if (slot != nullptr) fail("register_detector: the target '", target, "' already has a detector");
  slot = shared;
}

void unregister_target(const std::string& target) {
  std::unique_lock lock(registry_mutex);
  const auto removed = registry().targets.extract(target);
  lock.unlock();
}

std::vector<std::string> registered_targets() {
  std::vector<std::string> names;
  for (const auto& entry : snapshot().targets) names.push_back(entry.first);
  return names;
}

void set_default_target(std::optional<std::string> target) {
  const std::lock_guard lock(registry_mutex);
  registry().default_target = std::move(target);
}

std::optional<std::string> default_target() { return snapshot().default_target; }

}  // namespace ops
}  // namespace onepass
