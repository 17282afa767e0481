#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>
#include <span>
#include <vector>

namespace onepass::fuzz {

/// The numbers that decide one move of the generator. Any numbers give a valid move, and smaller ones a simpler one,
/// so a program shrinks by dropping moves and lowering numbers.
struct Move {
  int64_t id;  ///< Later moves name its values by this, so they survive the loss of a move in between.
  std::vector<int64_t> numbers;
};
using Recipe = std::vector<Move>;

/// Reads a move's numbers. Past their end it records new ones: from `random`, or zeros without it.
class Choices {
 public:
  Choices(Move& move, std::mt19937_64* random) : move_(&move), random_(random) {}

  /// From 0 to count - 1.
  int64_t below(int64_t count) {
    int64_t& number = next(draw(count));
    return number = std::min(number, count - 1);
  }
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool chance(int percent) { return next(draw(100) >= 100 - percent ? 1 : 0) != 0; }

  template <class Range>
  auto one_of(const Range& options) {
    return std::data(options)[below(std::ssize(options))];
  }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return one_of(std::span(options.begin(), options.size()));
  }

  /// The position of one of these increasing ids, the last ones most often.
  size_t recent(const std::vector<int64_t>& ids) {
    const int64_t count = std::ssize(ids);
    const int64_t wanted = next(ids[count - 1 - (draw(2) == 0 ? 0 : draw(1 + draw(count)))]);
    return std::max<int64_t>(std::ranges::upper_bound(ids, wanted) - ids.begin() - 1, 0);
  }

  [[nodiscard]] int64_t id() const { return move_->id; }
  /// Drops the numbers that were not read.
  void finish() { move_->numbers.resize(read_); }

 private:
  int64_t draw(int64_t count) { return random_ == nullptr ? 0 : static_cast<int64_t>((*random_)() % count); }
  int64_t& next(int64_t fresh) {
    if (read_ == move_->numbers.size()) move_->numbers.push_back(fresh);
    return move_->numbers[read_++];
  }

  Move* move_;
  std::mt19937_64* random_;
  size_t read_ = 0;
};

}  // namespace onepass::fuzz
