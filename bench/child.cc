#include "bench/child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "uop/fail.h"

namespace onepass::bench {
namespace {

using nlohmann::json;

/// Each message is one line of JSON.
[[noreturn]] void be_child(int pipe, const std::function<void(const Channel&)>& body) {
  const auto send = [pipe](const json& message) {
    dprintf(pipe, "%s\n", message.dump(-1, ' ', false, json::error_handler_t::replace).c_str());
  };
  try {
    body(send);
  } catch (const std::exception& error) {
    send({{"thrown", error.what()}});
  }
  std::fflush(nullptr);
  _exit(0);
}

std::string cause_of(int status) {
  if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGALRM ? "out of time" : strsignal(WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : absl::StrCat("exit status ", WEXITSTATUS(status));
}

}  // namespace

std::string run_child(const std::function<void(const Channel&)>& body, const Channel& receive) {
  std::array<int, 2> ends = {};
  std::fflush(nullptr);
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) fail("cannot start a process: ", std::strerror(errno));
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) be_child(ends[1], body);

  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(fdopen(ends[0], "r"), std::fclose);
  std::string line;
  json message;
  for (int c = 0; (c = std::fgetc(pipe.get())) != EOF;) {
    line += static_cast<char>(c);
    if (c != '\n') continue;
    message = json::parse(std::exchange(line, ""));
    if (!message.contains("thrown")) receive(message);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (message.contains("thrown")) fail(message["thrown"].get<std::string>());
  return cause_of(status);
}

}  // namespace onepass::bench
