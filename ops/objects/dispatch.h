#pragma once

#include <map>
#include <mutex>

#include "../../uop/error.h"
#include "targets.h"

/// Who serves a call of an operator object. Python's builders, detectors and kernels work on the caller's own arrays
/// and devices, so the logic is generic in a `Call`, which each language defines:
///
///     using Builder, Detector, Kernel, Results;
///     std::string device_name();               bool is_accepted_by(const Detector&);
///     std::string signature();                 bool requires_grad();
///     size_t check();                          // Gives the built-in errors and warnings, and counts the results.
///     Results run_builtin();                   Kernel build(const Builder&);
///     Results run(const Kernel&);              // Leaves out the results that are missing.
///
/// Users' functions are shared, so that none is called, copied or destroyed under a lock.
namespace onepass::api {

/// Throws unless `key` is the one key that the `kernel_map` of the operator class `op` may have.
void check_kernel_key(const std::string& op, const std::string& key);

/// The outside targets, and the default one.
template <class Call>
class Targets {
 public:
  using Builder = std::shared_ptr<const typename Call::Builder>;
  using Detector = std::shared_ptr<const typename Call::Detector>;

  struct Target {
    Detector detector;
    std::map<std::string, Builder> builders;
  };
  struct State {
    std::map<std::string, Target> targets;
    std::optional<std::string> default_target;
  };
  struct Choice {
    std::string target;
    Builder builder;  ///< Null for the built-in kernels.
  };

  // Leaked: the functions may belong to an interpreter that is gone by the time of the static destructors.
  static Targets& instance() {
    static auto* const targets = new Targets;
    return *targets;
  }

  void add_builder(const std::string& op, const std::string& target, typename Call::Builder builder) {
    check_name(target);
    const Builder shared = std::make_shared<const typename Call::Builder>(std::move(builder));
    const std::lock_guard lock(mutex_);
    if (!state_.targets[target].builders.try_emplace(op, shared).second) {
      throw ValueError("the target '" + target + "' already has a builder for " + op);
    }
  }

  void add_detector(const std::string& target, typename Call::Detector detector) {
    check_name(target);
    const Detector shared = std::make_shared<const typename Call::Detector>(std::move(detector));
    const std::lock_guard lock(mutex_);
    Detector& slot = state_.targets[target].detector;
    if (slot != nullptr) throw ValueError("the target '" + target + "' already has a detector");
    slot = shared;
  }

  void remove(const std::string& target) {
    std::unique_lock lock(mutex_);
    const auto removed = state_.targets.extract(target);
    lock.unlock();
  }

  void set_default(const std::optional<std::string>& target) {
    const std::lock_guard lock(mutex_);
    state_.default_target = target;
  }

  State snapshot() {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  void restore(State earlier) {
    const std::lock_guard lock(mutex_);
    std::swap(state_, earlier);
  }

  std::vector<std::string> names() {
    std::vector<std::string> all;
    for (const auto& entry : snapshot().targets) all.push_back(entry.first);
    return all;
  }

  /// Throws if the target is unknown, ambiguous or has no builder for the operator class `op`.
  Choice choose(const std::string& op, const std::optional<std::string>& requested, const Call& call) {
    const State known = snapshot();
    const std::optional<std::string>& named = requested ? requested : known.default_target;
    const std::string name = named ? *named : detected(op, known, call);
    if (name == ops::BUILTIN) return {name, nullptr};

    const auto target = known.targets.find(name);
    if (target == known.targets.end()) {
      std::string message = op + ": there is no target '" + name + "'; use one of " + ops::BUILTIN;
      for (const auto& entry : known.targets) message += ", " + entry.first;
      throw ValueError(message);
    }
    const auto builder = target->second.builders.find(op);
    if (builder == target->second.builders.end()) {
      throw ValueError(op + ": the target '" + name +
                       "' has no builder for it; register one, or pass BUILTIN as `target`");
    }
    return {name, builder->second};
  }

 private:
  static void check_name(const std::string& target) {
    if (target.empty() || target == ops::BUILTIN) throw ValueError("a target cannot be named '" + target + "'");
  }

  static std::string detected(const std::string& op, const State& known, const Call& call) {
    std::vector<std::string> accepting;
    for (const auto& [name, target] : known.targets) {
      if (target.detector != nullptr && call.is_accepted_by(*target.detector)) accepting.push_back(name);
    }
    if (accepting.size() > 1) {
      throw ValueError(op + ": the targets " + accepting[0] + " and " + accepting[1] + " each accept " +
                       call.device_name() + "; name one as `target`");
    }
    return accepting.empty() ? ops::BUILTIN : accepting[0];
  }

  std::mutex mutex_;
  State state_;
};

/// One operator object's choice of a target, and the outside kernels that have been built for it.
template <class Call>
class Dispatcher {
 public:
  using Builder = typename Targets<Call>::Builder;
  using Choice = typename Targets<Call>::Choice;
  using Kernel = typename Call::Kernel;

  /// `replacement`, from the `kernel_map`, stands for the built-in kernels unless it is null.
  Dispatcher(std::string op, std::optional<std::string> requested, Builder replacement)
      : op_(std::move(op)), requested_(std::move(requested)), replacement_(std::move(replacement)) {}

  typename Call::Results serve(const Call& call) {
    const Choice choice = choose(call);
    typename Call::Results results = builder_of(choice) == nullptr ? call.run_builtin() : run_outside(choice, call);
    const std::lock_guard lock(mutex_);
    if (!chosen_) chosen_ = choice;
    return results;
  }

  /// The first call that succeeds fixes the choice. Throws if an outside kernel would lose the input's gradient.
  Choice choose(const Call& call) {
    const std::optional<Choice> fixed = chosen();
    Choice choice = fixed ? *fixed : Targets<Call>::instance().choose(op_, requested_, call);
    if (builder_of(choice) != nullptr && call.requires_grad()) {
      throw ValueError(op_ +
                       ": the tensor requires grad, but an outside kernel has no gradient; pass x.detach(), or use the "
                       "built-in kernels");
    }
    return choice;
  }

  std::optional<std::string> chosen_target() {
    const std::optional<Choice> fixed = chosen();
    return fixed ? std::optional(fixed->target) : std::nullopt;
  }

  /// Whether it is settled that the built-in kernels serve every call.
  bool is_builtin() { return replacement_ == nullptr && chosen_target() == ops::BUILTIN; }

  /// Shows a garbage collector the users' functions that it alone holds.
  template <class Visitor>
  void visit(Visitor visitor) {
    const std::lock_guard lock(mutex_);
    if (replacement_ != nullptr) visitor(*replacement_);
    for (const auto& entry : kernels_) visitor(*entry.second);
  }

 private:
  std::optional<Choice> chosen() {
    const std::lock_guard lock(mutex_);
    return chosen_;
  }

  [[nodiscard]] const Builder& builder_of(const Choice& choice) const {
    return choice.builder != nullptr ? choice.builder : replacement_;
  }

  std::shared_ptr<const Kernel> kernel_for(const Choice& choice, const Call& call) {
    // The target is part of the key, because a first call that failed may have built for another.
    const std::pair key(choice.target, call.signature());
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
    }
    const auto kernel = std::make_shared<const Kernel>(call.build(*builder_of(choice)));
    if (!*kernel) throw TypeError(op_ + ": its builder returned no kernel for " + key.second);
    const std::lock_guard lock(mutex_);
    return kernels_.try_emplace(key, kernel).first->second;
  }

  typename Call::Results run_outside(const Choice& choice, const Call& call) {
    const size_t expected = call.check();
    typename Call::Results results = call.run(*kernel_for(choice, call));
    if (results.size() != expected) {
      throw ValueError(op_ + ": its outside kernel must return " + std::to_string(expected) + " arrays");
    }
    return results;
  }

  const std::string op_;
  const std::optional<std::string> requested_;
  const Builder replacement_;

  std::mutex mutex_;
  std::optional<Choice> chosen_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace onepass::api
