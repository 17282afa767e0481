#include "engine/step.h"

#include "engine/kernel_cache.h"

namespace onepass::engine {
namespace {

std::atomic<int64_t> launches = 0;

}  // namespace

Step::Step(Runtime& runtime, Compiled compiled)
    : runtime_(&runtime),
      executable_(find_kernel(runtime, compiled.program, compiled.info.source)),
      blocks_(compiled.blocks),
      mailbox_cells_(compiled.mailbox_cells),
      info_(std::move(compiled.info)) {
  using Kind = Source::Kind;
  using Use = arg::Global::Use;
  info_.source = {};
  info_.alternatives = {};
  for (const UOp& param : compiled.program.params) {
    if (const auto* var = std::get_if<arg::Var>(&param.arg())) {
      sources_.push_back({var->role == arg::Var::Role::Scalar ? Kind::Scalar : Kind::Literal, var->value});
    } else {
      const auto& global = param.arg<arg::Global>();
      const Kind kind = global.use == Use::Mailbox     ? Kind::Mailbox
                        : global.use == Use::FaultWord ? Kind::Record
                                                       : Kind::Slot;
      sources_.push_back({kind, static_cast<Bits>(global.slot)});
    }
  }
}

std::shared_ptr<Memory> Step::new_mailbox() const {
  return mailbox_cells_ == 0 ? nullptr : runtime_->allocate(mailbox_bytes());
}

void Step::launch(const Bindings& bindings, Memory* mailbox) const {
  absl::InlinedVector<Argument, 16> arguments;
  for (const auto& [kind, value] : sources_) {
    switch (kind) {
      case Source::Kind::Slot: arguments.push_back({bindings.slots[value].get()}); break;
      case Source::Kind::Scalar: arguments.push_back({nullptr, bindings.scalars[value]}); break;
      case Source::Kind::Literal: arguments.push_back({nullptr, value}); break;
      case Source::Kind::Mailbox: arguments.push_back({mailbox}); break;
      case Source::Kind::Record: arguments.push_back({bindings.records[value]}); break;
    }
  }
  if (mailbox != nullptr) runtime_->zero(*mailbox);
  executable_->launch(blocks_, arguments);
  launches.fetch_add(1, std::memory_order_relaxed);
}

int64_t launch_count() { return launches.load(std::memory_order_relaxed); }

}  // namespace onepass::engine
