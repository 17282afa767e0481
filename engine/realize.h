#pragma once

#include <absl/functional/function_ref.h>

#include "engine/report.h"
#include "uop/uop.h"

namespace onepass::engine {

/// Computes `roots` on `device` and turns each into a Buffer, row-major in memory of its own; an Assign takes over
/// its target's memory. Copy and Assign nodes beneath the roots are carried out too. It does not wait for the device.
void realize(std::span<const UOp> roots, Device device);

/// What `realize` would launch, on `device` and on those that it copies from.
Explanation explain(std::span<const UOp> roots, Device device);

/// Null unless `u` has been realized.
std::shared_ptr<Memory> memory_of(const UOp& u);
/// The same with its taint.
arg::Storage storage_of(const UOp& u);
/// For a Buffer whose memory a replay has written to.
void set_taint(const UOp& u, std::shared_ptr<const Taint> taint);

/// Offers the memory of the Buffer `u` to a new node that stands for it. If that is accepted, `u` moves to a copy.
void hand_over(const UOp& u, Device device, absl::FunctionRef<bool(const UOp& successor)> accept);

/// Copies the realized `u` to the host, whole: another thread's Assign comes before it or after it. Then it calls
/// `report_faults`.
void download(void* to, const UOp& u, Device device);
/// Throws if the realized `u` was computed from bad data. It waits only for the kernels that could have met some.
void report_faults(const UOp& u);

/// Waits for the device.
void synchronize(Device device);

}  // namespace onepass::engine
