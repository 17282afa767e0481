#include <algorithm>

#include "renderer/render.h"
#include "uop/walk.h"

namespace onepass {
namespace {

class Linearizer {
 public:
  explicit Linearizer(const UOp& sink) {
    for (const UOp& u : toposort(sink)) {
      const UOp loop = loop_of(u);
      loops_.emplace(u, u.is(Op::Range) ? u : loop);
      if (u.is(Op::Range)) {
        parents_.emplace(u, loop);
      } else if (!u.is(Op::Acc)) {
        bodies_[loop].push_back(u);
      }
    }
  }

  void emit(const UOp& loop, std::vector<UOp>& code) const {
    if (!bodies_.contains(loop)) return;
    for (const UOp& u : bodies_.at(loop)) {
      if (u.is(Op::End)) {
        for (size_t acc = 2; acc < u.src().size(); acc += 2) code.push_back(u.src(acc));
        code.push_back(u.src(0));
        emit(u.src(0), code);
      }
      code.push_back(u);
    }
  }

 private:
  [[nodiscard]] int depth(const UOp& loop) const { return loop ? 1 + depth(parents_.at(loop)) : 0; }

  /// The Range of the innermost loop whose trips `u` depends on; null outside all loops.
  [[nodiscard]] UOp loop_of(const UOp& u) const {
    if (u.is(Op::End)) return parents_.at(u.src(0));
    if (u.is(Op::After) && u.src(0).is(Op::Acc)) return loops_.at(u.src(1));
    UOp innermost;
    for (const UOp& source : u.src()) {
      if (const UOp& loop = loops_.at(source); depth(loop) > depth(innermost)) innermost = loop;
    }
    return innermost;
  }

  UOpMap<UOp> loops_;
  UOpMap<UOp> parents_;
  UOpMap<std::vector<UOp>> bodies_;
};

}  // namespace

Program linearize(std::string name, const LaunchShape& launch, const UOp& sink) {
  Program program{.name = std::move(name), .launch = launch};
  Linearizer(sink).emit({}, program.code);
  for (const Op kind : {Op::DefineGlobal, Op::DefineVar}) {
    std::copy_if(program.code.begin(), program.code.end(), std::back_inserter(program.params),
                 [kind](const UOp& u) { return u.is(kind); });
  }
  return program;
}

}  // namespace onepass
