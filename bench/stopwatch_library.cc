// The Stopwatch of the default device behind a C interface, so that Python times every system with the very same.
// Each function returns null, or a message that is good until the next call.

#include "bench/stopwatch.h"

namespace {

const char* message_of(absl::FunctionRef<void()> step) {
  static std::string message;
  try {
    step();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

onepass::bench::Stopwatch& stopwatch() {
  static auto* const one = new onepass::bench::Stopwatch(onepass::default_device());  // Outlives the driver.
  return *one;
}

}  // namespace

/// Starts the device and finds its compiler, but leaves CUPTI alone.
extern "C" const char* onepass_stopwatch_open(const char** compiler) {
  return message_of([&] {
    static const std::string kCompiler = runtime_of(onepass::default_device()).toolchain();
    *compiler = kCompiler.c_str();
  });
}

/// `call` must wait for any work that it gives to a stream of its own. A process can have only one CUPTI, and the one
/// that is already loaded is used: so import a system that brings its own before the first call.
extern "C" const char* onepass_stopwatch_seconds(void (*call)(), double* seconds) {
  return message_of([&] { *seconds = stopwatch().seconds([call] { call(); }); });
}

extern "C" const char* onepass_stopwatch_parts(const double** first, size_t* count) {
  return message_of(
      [&] { std::tie(*first, *count) = std::pair(stopwatch().parts().data(), stopwatch().parts().size()); });
}

extern "C" const char* onepass_stopwatch_floor(int64_t bytes_read, int64_t bytes_written, double* seconds) {
  return message_of([&] { *seconds = stopwatch().floor(bytes_read, bytes_written); });
}
