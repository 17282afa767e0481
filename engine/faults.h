#pragma once

#include <vector>

#include "device/runtime.h"

/// Bad data, such as an index out of range. A kernel that meets it writes to a record and carries on; every buffer
/// that was computed from that work points to the record, and a read looks there.
namespace onepass {
namespace engine {

/// What one Check found in one run of a plan.
class FaultRecord {
 public:
  /// Pending is for work that is queued, or that a CUDA graph may run again.
  enum class State : uint8_t { Pending, Clean, Faulty };

  explicit FaultRecord(Device device) : device_(device) {}

  /// Allocates what the kernels write to. It comes before the launch, and before any other thread sees the record.
  Memory& open();
  /// Asks the device, if that can still change the answer.
  State state();
  [[nodiscard]] State known_state() const { return state_; }
  /// Waits for the queued kernels, and throws if they have met bad data.
  void report();

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] bool was_reported() const { return reported_; }
  /// Later records have greater ones.
  [[nodiscard]] uint64_t serial() const { return serial_; }

 private:
  static inline std::atomic<uint64_t> count_ = 0;

  State settle(bool wait);

  const Device device_;
  const uint64_t serial_ = count_++;
  std::shared_ptr<Memory> memory_;
  std::atomic<State> state_ = State::Pending;
  std::atomic<bool> reported_ = false;
};

using FaultRecords = std::vector<std::shared_ptr<FaultRecord>>;

}  // namespace engine

/// The records that a value depends on and that may hold a fault, oldest first. A null pointer stands for none.
struct Taint {
  engine::FaultRecords records;
};

namespace engine {

using TaintPtr = std::shared_ptr<const Taint>;

/// That of a value computed from two others.
TaintPtr joined(const TaintPtr& a, const TaintPtr& b);
/// Without the records that have turned out clean, so that a loop's taint does not grow. It does not wait.
TaintPtr pruned(const TaintPtr& taint);
/// Waits for the queued kernels that `taint` depends on, and throws if they have met bad data.
void report(const TaintPtr& taint);

/// Notes that the calling thread has launched the kernels of `record`.
void launched(const std::shared_ptr<FaultRecord>& record);
/// Throws for bad data in the calling thread's work on `device` that no read has reported. That work must have ended.
void report_unread(Device device);

/// Results in the caller's memory are read without us, so their faults go to a record of the calling thread instead.
Memory& thread_record(Device device);
/// Throws if that holds a fault by now, and clears it. It waits only if it throws.
void report_thread_record(Device device);

}  // namespace engine
}  // namespace onepass
