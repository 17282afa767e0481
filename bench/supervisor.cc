#include "bench/supervisor.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "bench/measure.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

using nlohmann::json;

/// The child's end of the pipe: one line of JSON for each call.
class Sender final : public Progress {
 public:
  Sender(int pipe, unsigned timeout) : pipe_(pipe), timeout_(timeout) {}

  void found_device(const std::string& name) override { send({{"device", name}}, 0); }
  void begin_step(size_t workload, const Result& so_far) override {
    send({{"workload", workload}, {"so_far", so_far}}, timeout_);
  }
  void end_step() override { send(json::object(), 0); }
  void finish(size_t workload, const Result& result) override { send({{"workload", workload}, {"result", result}}, 0); }
  void give_up(const std::string& reason) const { send({{"fatal", reason}}, 0); }

 private:
  void send(const json& message, unsigned seconds_until_the_next) const {
    dprintf(pipe_, "%s\n", message.dump(-1, ' ', false, json::error_handler_t::replace).c_str());
    alarm(seconds_until_the_next);
  }

  int pipe_;
  unsigned timeout_;
};

/// Runs `body` in a child, passes each of its messages to `receive`, and returns its wait status.
int run_child(unsigned timeout, const std::function<void(Progress&)>& body,
              const std::function<void(const json&)>& receive) {
  std::array<int, 2> ends = {};
  std::fflush(nullptr);
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) fail("cannot start a process: ", std::strerror(errno));
  if (child == 0) {
    close(ends[0]);
    Sender sender(ends[1], timeout);
    try {
      body(sender);
    } catch (const std::exception& error) {
      sender.give_up(error.what());
    }
    _exit(0);
  }

  close(ends[1]);
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(fdopen(ends[0], "r"), std::fclose);
  std::string line;
  for (int c = 0; (c = std::fgetc(pipe.get())) != EOF;) {
    if (c != '\n') {
      line += static_cast<char>(c);
    } else {
      receive(json::parse(std::exchange(line, "")));
    }
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

std::string cause_of(int status) {
  if (!WIFSIGNALED(status)) return absl::StrCat("exit status ", WEXITSTATUS(status));
  return WTERMSIG(status) == SIGALRM ? "out of time" : strsignal(WTERMSIG(status));
}

}  // namespace

void supervise(const std::vector<Workload>& workloads, bool alternatives, unsigned timeout, Report& report) {
  std::vector<size_t> remaining(workloads.size());
  std::iota(remaining.begin(), remaining.end(), 0);
  const auto conclude = [&](size_t workload, const Result& result) {
    std::erase(remaining, workload);
    report.add(result);
  };

  while (!remaining.empty()) {
    json last = json::object();
    const int status = run_child(
        timeout, [&](Progress& progress) { measure(workloads, remaining, alternatives, progress); },
        [&](const json& message) {
          if (message.contains("device")) report.set_device(message["device"]);
          if (message.contains("result")) conclude(message["workload"], message["result"]);
          last = message;
        });
    if (last.contains("fatal")) fail(last["fatal"].get<std::string>());
    if (last.contains("so_far")) {
      Result result = last["so_far"];
      Timing& culprit = result.alternatives.empty() ? result.chosen : result.alternatives.back();
      culprit.error = absl::StrCat(cause_of(status), " while ", culprit.error);
      conclude(last["workload"], result);
    } else if (!last.contains("result")) {
      fail("the benchmark died while preparing: ", cause_of(status));
    }
  }
}

}  // namespace onepass::bench
