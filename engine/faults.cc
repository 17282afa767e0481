#include "engine/faults.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "uop/fail.h"

namespace onepass::engine {
namespace {

using State = FaultRecord::State;

/// What Op::Raise writes.
struct Finding {
  int64_t fault;
  int64_t value;
  int64_t size;
};

/// A GPU may be writing to it.
volatile Finding& finding_in(const Memory& record) { return *static_cast<Finding*>(record.data()); }

bool holds_fault(const Memory& record) { return finding_in(record).fault != 0; }

Finding copy_of_finding(const Memory& record) {
  const volatile Finding& finding = finding_in(record);
  return {finding.fault, finding.value, finding.size};
}

[[noreturn]] void throw_finding(const Finding& finding, Device device) {
  const auto out_of_range = [&](const char* what, const char* rule) {
    fail<IndexError>(what, " ", finding.value, " is out of range for an axis of size ", finding.size, " on ",
                     device.str(), "; ", rule);
  };
  const auto real = std::bit_cast<double>(finding.value);
  const auto must = [&](const char* what, auto value, const char* rule) {
    fail<ValueError>(what, " is ", value, " on ", device.str(), "; it must be ", rule);
  };
  constexpr const char* kBelowSize = "it must be at least 0 and less than the size";
  switch (static_cast<arg::Fault>(finding.fault)) {
    case arg::Fault::Gather: out_of_range("gather: the index", kBelowSize); break;
    case arg::Fault::IndexSelect: out_of_range("index_select: the index", kBelowSize); break;
    case arg::Fault::AssignAt:
      out_of_range("assign_at: the start", "it must be at least 0, and what is written must end within the axis");
      break;
    case arg::Fault::IndexOutOfRange:
      out_of_range("index: the index", "it must be at least minus the size and less than the size");
      break;
    case arg::Fault::Scatter: out_of_range("scatter: the index", kBelowSize); break;
    case arg::Fault::IndexAdd: out_of_range("index_add: the index", kBelowSize); break;
    case arg::Fault::Bincount:
      out_of_range("bincount: the value", "it must be at least 0 and less than minlength");
      break;
    case arg::Fault::Offsets:
      out_of_range("segment_reduce: the offset", "offsets must not fall, and must lie between 0 and the size");
      break;
    case arg::Fault::TopK: must("top_k", finding.value, "at least 1"); break;
    case arg::Fault::TopP: must("top_p", real, "from 0 to 1"); break;
    case arg::Fault::MinP: must("min_p", real, "from 0 to 1"); break;
    case arg::Fault::Temperature: must("sample: the temperature", real, "finite and at least 0"); break;
    case arg::Fault::Logit: must("sample: the greatest logit of a row", real, "finite"); break;
    case arg::Fault::Probability: must("multinomial: a probability", real, "finite and at least 0"); break;
    case arg::Fault::TotalProbability:
      fail<ValueError>("multinomial: a row has ", real, " probabilities above 0 on ", device.str(), ", and needs ",
                       finding.size);
    case arg::Fault::DivisionByZero:
      fail<ZeroDivisionError>("integer division or remainder: a divisor was zero on ", device.str());
    case arg::Fault::None: break;
  }
  fail("internal error: a kernel has recorded the unknown fault ", finding.fault);
}

/// What one thread has yet to hear of.
struct ThreadFaults {
  static constexpr size_t kFewestToPrune = 16;

  FaultRecords unread;
  size_t prune_at = kFewestToPrune;
  std::vector<std::pair<Device, std::shared_ptr<Memory>>> own_records;

  [[nodiscard]] Memory* own_record(Device device) const {
    const auto found = std::ranges::find_if(own_records, [&](const auto& entry) { return entry.first == device; });
    return found == own_records.end() ? nullptr : found->second.get();
  }

  void prune() {
    // Dropping a record may run a user's deleter, and that may launch more.
    FaultRecords records = std::exchange(unread, {});
    std::ranges::copy_if(records, std::back_inserter(unread),
                         [](const auto& record) { return !record->was_reported() && record->state() != State::Clean; });
    prune_at = std::max(kFewestToPrune, 2 * unread.size());
  }
};

thread_local ThreadFaults thread_faults;

}  // namespace

Memory& FaultRecord::open() {
  memory_ = runtime_of(device_).allocate_mapped(sizeof(Finding));
  return *memory_;
}

State FaultRecord::settle(bool wait) {
  if (state_ == State::Pending && runtime_of(device_).settle(*memory_, wait)) {
    state_ = holds_fault(*memory_) ? State::Faulty : State::Clean;
  }
  return state_;
}

State FaultRecord::state() { return settle(false); }

void FaultRecord::report() {
  if (settle(true) == State::Clean || !holds_fault(*memory_)) return;
  reported_ = true;
  throw_finding(copy_of_finding(*memory_), device_);
}

TaintPtr joined(const TaintPtr& a, const TaintPtr& b) {
  if (a == nullptr || b == nullptr || a == b) return a == nullptr ? b : a;
  const auto serial = [](const auto& record) { return record->serial(); };
  if (std::ranges::includes(a->records, b->records, {}, serial, serial)) return a;
  if (std::ranges::includes(b->records, a->records, {}, serial, serial)) return b;
  auto both = std::make_shared<Taint>();
  std::ranges::set_union(a->records, b->records, std::back_inserter(both->records), {}, serial, serial);
  return both;
}

TaintPtr pruned(const TaintPtr& taint) {
  if (taint == nullptr) return nullptr;
  FaultRecords kept;
  for (const auto& record : taint->records) {
    // Behind a record that is pending, the later ones most likely are too.
    const State state = kept.empty() ? record->state() : record->known_state();
    if (state != State::Clean) kept.push_back(record);
    if (state == State::Faulty) break;
  }
  if (kept.size() == taint->records.size()) return taint;
  return kept.empty() ? nullptr : std::make_shared<Taint>(Taint{std::move(kept)});
}

void report(const TaintPtr& taint) {
  if (taint == nullptr) return;
  for (const auto& record : taint->records) record->report();
}

void launched(const std::shared_ptr<FaultRecord>& record) {
  if (record->state() == State::Clean) return;
  thread_faults.unread.push_back(record);
  if (thread_faults.unread.size() >= thread_faults.prune_at) thread_faults.prune();
}

void report_unread(Device device) {
  FaultRecords records;
  FaultRecords& unread = thread_faults.unread;
  std::ranges::copy_if(unread, std::back_inserter(records), [&](const auto& r) { return r->device() == device; });
  // Those that a graph may write to again stay.
  std::erase_if(unread, [&](const auto& r) { return r->device() == device && r->state() != State::Pending; });
  for (const auto& record : records) {
    if (!record->was_reported()) record->report();
  }
  report_thread_record(device);
}

Memory& thread_record(Device device) {
  if (Memory* record = thread_faults.own_record(device)) return *record;
  std::shared_ptr<Memory> record = runtime_of(device).allocate_mapped(sizeof(Finding));
  return *thread_faults.own_records.emplace_back(device, std::move(record)).second;
}

void report_thread_record(Device device) {
  Memory* record = thread_faults.own_record(device);
  if (record == nullptr || !holds_fault(*record)) return;
  runtime_of(device).settle(*record, true);
  const Finding finding = copy_of_finding(*record);
  finding_in(*record).fault = 0;
  throw_finding(finding, device);
}

}  // namespace onepass::engine
