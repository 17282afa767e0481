#include "bench/cupti.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "bench/toolkit.h"
#include "device/cuda/gpu.h"
#include "uop/fail.h"

namespace onepass::bench::cupti {
namespace {

enum class Kind : uint32_t { Copy = 1, Memset = 2, ConcurrentKernel = 10 };
constexpr std::array kKinds = {Kind::Copy, Kind::Memset, Kind::ConcurrentKernel};

/// How the records of all three kinds begin. Times are in nanoseconds.
struct Record {
  Kind kind;
  std::array<uint32_t, 3> details;
  uint64_t start;
  uint64_t end;
};

/// Every function of CUPTI returns 0 for success.
template <class... Arguments>
int status_of(const char* name, Arguments... arguments) {
  static void* const library = open_toolkit_library("cupti");
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr ? function(arguments...) : -1;
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  if (const int status = status_of(name, arguments...); status != 0) fail(name, " gave error ", status);
}

std::mutex mutex;  // CUPTI may return a buffer on a thread of its own.
std::vector<Record> records;

void lend_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *bytes = size_t{1} << 20;
  *buffer = static_cast<uint8_t*>(std::calloc(*bytes, 1));
  *most_records = 0;
}

void read_buffer(void* /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/, size_t valid_bytes) {
  const std::lock_guard lock(mutex);
  Record* record = nullptr;
  while (status_of("cuptiActivityGetNextRecord", buffer, valid_bytes, &record) == 0) {
    if (std::ranges::count(kKinds, record->kind) != 0) records.push_back(*record);
  }
  std::free(buffer);
}

}  // namespace

void start() {
  call("cuptiActivityRegisterCallbacks", lend_buffer, read_buffer);
  for (const Kind kind : kKinds) call("cuptiActivityEnable", kind);
}

std::vector<double> take_durations(Device device) {
  const cuda::ContextScope scope(cuda::Gpu::find(device.index).primary_context());
  cuda::check(reinterpret_cast<cuda::Result (*)()>(cuda::driver_function("cuCtxSynchronize", 2000))(), "wait");
  constexpr uint32_t kForced = 1;
  call("cuptiActivityFlushAll", kForced);
  const std::lock_guard lock(mutex);
  std::ranges::sort(records, {}, &Record::start);
  std::vector<double> durations;
  for (uint64_t busy_until = 0; const Record& record : std::exchange(records, {})) {
    if (record.start == 0 || record.end < record.start) fail("CUPTI gave a record without its times");
    const uint64_t start = std::max(record.start, busy_until);
    busy_until = std::max(record.end, busy_until);
    durations.push_back(static_cast<double>(busy_until - start) * 1e-9);
  }
  return durations;
}

}  // namespace onepass::bench::cupti
