#include "engine/step.h"

#include "engine/kernel_cache.h"

namespace onepass::engine {
namespace {

std::atomic<int64_t> launches = 0;

}  // namespace

Step::Step(Runtime& runtime, Compiled compiled)
    : runtime_(&runtime),
      blocks_(compiled.blocks),
      mailbox_cells_(compiled.mailbox_cells),
      info_(std::move(compiled.info)) {
  const std::string source = std::exchange(info_.source, {});
  info_.alternatives = {};
  if (!compiled.members.empty() && runtime.target().empty()) {
    for (Compiled& member : compiled.members) members_.emplace_back(runtime, std::move(member));
    return;
  }
  executable_ = find_kernel(runtime, compiled.program, source);
  add_sources(compiled);
  for (const Bits word : compiled.table) sources_.push_back({Source::Kind::Literal, word});
  for (const Compiled& member : compiled.members) add_sources(member);
  if (!compiled.members.empty()) sources_.resize(compiled.table_words, {Source::Kind::Literal});
}

void Step::add_sources(const Compiled& compiled) {
  using Kind = Source::Kind;
  using Use = arg::Global::Use;
  for (const UOp& param : compiled.program.params) {
    if (const auto* var = std::get_if<arg::Var>(&param.arg())) {
      sources_.push_back({var->role == arg::Var::Role::Scalar ? Kind::Scalar : Kind::Literal, var->value});
    } else {
      const auto& global = param.arg<arg::Global>();
      const Kind kind = global.use == Use::Mailbox     ? Kind::Mailbox
                        : global.use == Use::FaultWord ? Kind::Record
                                                       : Kind::Slot;
      sources_.push_back({kind, static_cast<Bits>(global.slot), global.use != Use::Read});
    }
    Source& source = sources_.back();
    if (compiled.numbering && source.kind == Kind::Slot) source.value = compiled.numbering->slots[source.value];
    if (compiled.numbering && source.kind == Kind::Scalar) source.value = compiled.numbering->scalars[source.value];
  }
}

std::shared_ptr<Memory> Step::new_mailbox() const {
  return mailbox_cells_ == 0 ? nullptr : runtime_->allocate(mailbox_bytes());
}

void Step::launch(const Bindings& bindings, Memory* mailbox) const {
  for (const Step& member : members_) member.start(bindings, nullptr);
  if (members_.empty()) start(bindings, mailbox);
  count_launches(1);
}

void Step::start(const Bindings& bindings, Memory* mailbox) const {
  absl::InlinedVector<Argument, 16> arguments;
  for (const auto& [kind, value, is_written] : sources_) {
    switch (kind) {
      case Source::Kind::Slot: arguments.push_back({bindings.slots[value], 0, is_written}); break;
      case Source::Kind::Scalar: arguments.push_back({nullptr, bindings.scalars[value]}); break;
      case Source::Kind::Literal: arguments.push_back({nullptr, value}); break;
      case Source::Kind::Mailbox: arguments.push_back({mailbox}); break;
      case Source::Kind::Record: arguments.push_back({bindings.records[value], 0, false}); break;
    }
  }
  if (mailbox != nullptr) runtime_->zero(*mailbox);
  executable_->launch(blocks_, arguments);
}

void count_launches(int64_t count) { launches.fetch_add(count, std::memory_order_relaxed); }
int64_t launch_count() { return launches.load(std::memory_order_relaxed); }

}  // namespace onepass::engine
