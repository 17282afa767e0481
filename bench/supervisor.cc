#include "bench/supervisor.h"

#include <unistd.h>

#include <numeric>

#include "bench/child.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

using nlohmann::json;

/// Passes each call on to the parent, and lets an alarm end a step that takes too long.
class Sender final : public Progress {
 public:
  Sender(const Channel& parent, unsigned timeout) : parent_(parent), timeout_(timeout) {}

  void found_device(const std::string& name) override { send({{"device", name}}, 0); }
  void begin_step(size_t workload, const Result& so_far) override {
    send({{"workload", workload}, {"so_far", so_far}}, timeout_);
  }
  void end_step() override { send(json::object(), 0); }
  void finish(size_t workload, const Result& result) override { send({{"workload", workload}, {"result", result}}, 0); }

 private:
  void send(const json& message, unsigned seconds_until_the_next) const {
    parent_(message);
    alarm(seconds_until_the_next);
  }

  const Channel& parent_;
  unsigned timeout_;
};

}  // namespace

void supervise(const std::vector<Workload>& workloads, const Settings& settings, Report& report) {
  std::vector<size_t> remaining(workloads.size());
  std::iota(remaining.begin(), remaining.end(), 0);
  const auto conclude = [&](size_t workload, const Result& result) {
    std::erase(remaining, workload);
    report.add(result);
  };

  while (!remaining.empty()) {
    json last = json::object();
    const std::string death = run_child(
        [&](const Channel& parent) {
          Sender sender(parent, settings.timeout);
          measure(workloads, remaining, settings, sender);
        },
        [&](const json& message) {
          if (message.contains("device")) report.set_device(message["device"]);
          if (message.contains("result")) conclude(message["workload"], message["result"]);
          last = message;
        });
    if (last.contains("so_far")) {
      Result result = last["so_far"];
      Timing& culprit = result.alternatives.empty() ? result.chosen : result.alternatives.back();
      culprit.error = absl::StrCat(death, " while ", culprit.error);
      conclude(last["workload"], result);
    } else if (!last.contains("result")) {
      fail("the benchmark died while preparing: ", death);
    }
  }
}

}  // namespace onepass::bench
