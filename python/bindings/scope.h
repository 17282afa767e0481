#pragma once

#include <bit>
#include <string_view>

#include "python/bindings/bindings.h"

namespace onepass::python {

/// The type in which Python gives an argument of type `T`.
template <class T>
using Given = std::conditional_t<std::is_same_v<T, int64_t>, Integer,
                                 std::conditional_t<std::is_same_v<T, const Shape&>, const Integers&, T>>;

template <class Function>
Function from_python(Function function) {
  return function;
}
template <class Result, class... Arguments>
auto from_python(Result (*function)(Arguments...)) {
  return [function](Given<Arguments>... arguments) { return function(arguments...); };
}

/// Defines functions of the module and methods of Tensor. As in PyTorch, each also takes NumPy's `axis` for `dim` and
/// `keepdims` for `keepdim`.
struct Scope {
  template <class Function, class... Arguments>
  void function(const char* name, Function f, const char* doc, const Arguments&... arguments) const {
    define(module, name, from_python(f), doc, arguments...);
  }
  template <class Function, class... Arguments>
  void method(const char* name, Function f, const char* doc, const Arguments&... arguments) const {
    define(tensor, name, from_python(f), doc, arguments...);
  }
  /// A function whose first argument is `input`, and the method that matches it.
  template <class Function, class... Arguments>
  void both(const char* name, Function f, const char* doc, const Arguments&... arguments) const {
    function(name, f, doc, "input"_a, arguments...);
    method(name, f, doc, arguments...);
  }

  nb::module_& module;
  nb::class_<Tensor>& tensor;

 private:
  static constexpr std::array kAliases = {std::pair{std::string_view("dim"), "axis"},
                                          std::pair{std::string_view("keepdim"), "keepdims"}};

  /// One bit for each of kAliases: set for the one that `argument` has.
  template <class Argument>
  static unsigned alias_of(const Argument& argument) {
    if constexpr (requires { argument.name_; }) {
      for (size_t i = 0; i < kAliases.size(); ++i) {
        if (kAliases[i].first == argument.name_) return 1U << i;
      }
    }
    return 0;
  }

  template <class Argument>
  static Argument renamed(Argument argument, unsigned aliases) {
    if constexpr (requires { argument.name_; }) {
      if (const unsigned alias = alias_of(argument) & aliases)
        argument.name_ = kAliases[std::countr_zero(alias)].second;
    }
    return argument;
  }

  /// An overload for each subset of the aliases that apply, the empty one first.
  template <class Owner, class Function, class... Arguments>
  static void define(Owner& owner, const char* name, const Function& f, const char* doc,
                     const Arguments&... arguments) {
    const unsigned applicable = (alias_of(arguments) | ... | 0U);
    for (unsigned aliases = 0; aliases <= applicable; ++aliases) {
      if ((aliases & ~applicable) == 0) owner.def(name, f, renamed(arguments, aliases)..., doc);
    }
  }
};

template <class Function>
struct Entry {
  const char* name;
  Function* function;
  const char* doc;
};
template <class Function>
using Table = std::initializer_list<Entry<Function>>;

/// The value that the string `given` names among `choices`.
template <class T>
T option(const std::string& op, const char* keyword, const std::string& given,
         std::initializer_list<std::pair<const char*, T>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (given == name) return value;
    names += (names.empty() ? "'" : ", '") + std::string(name) + "'";
  }
  throw ValueError(op + ": there is no " + keyword + " '" + given + "'; use one of " + names);
}

void bind_elementwise(const Scope& scope);
void bind_layers(const Scope& scope);
void bind_creation(nb::module_& module);

}  // namespace onepass::python
