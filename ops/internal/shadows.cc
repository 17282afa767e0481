#include <bit>

#include "engine/prepared.h"
#include "engine/realize.h"
#include "ops/internal/base.h"
#include "uop/fail.h"

namespace onepass::api {

Shadows::Shadows(Device device, const Bases& originals) : device_(device), outer_(current_) {
  for (const auto& original : originals) add(*original);
  current_ = this;
}

Base* Shadows::find(const Base& original) {
  if (current_->trace_ != TraceScope::current()) return nullptr;
  const auto found = current_->places_.find(&original);
  return found == current_->places_.end() ? nullptr : current_->entries_[found->second].shadow.get();
}

Base& Shadows::to_write(Base& original) {
  if (current_ == nullptr || current_->trace_ != TraceScope::current()) {
    fail("assign: a jit function cannot write to a onepass tensor that was made outside it; keep that state in an ",
         "array of the kind that the function is given");
  }
  Base* shadow = of(original);
  return shadow != nullptr ? *shadow : current_->add(original);
}

Base& Shadows::add(Base& original) {
  if (original.place().device != device_) {
    fail<ValueError>("assign: a function that is traced for ", device_.str(), " cannot write to a tensor on ",
                     original.place().device.str());
  }
  const UOp value = original.value();
  engine::realize({&value, 1}, device_);
  const auto address = std::bit_cast<uintptr_t>(engine::memory_of(value)->data());
  const UOp stand_in = engine::array_stand_in(value.dtype(), value.shape(), static_cast<int>(address % 16));
  const auto shadow = std::make_shared<Base>(original.place(), stand_in);
  if (value.is_marked()) shadow->mark(true);
  places_.emplace(&original, entries_.size());
  return *entries_.emplace_back(Entry{original.shared_from_this(), stand_in, shadow}).shadow;
}

}  // namespace onepass::api
