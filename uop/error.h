#pragma once

#include <stdexcept>

namespace onepass {

/// The base of all that onepass throws. The engine stays usable after it. In Python, each class below is also the
/// built-in exception of its name.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument of a type or form that the call does not take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// A tensor of a dtype that the call does not take. In Python it is a ValueError too, as in TileOPs.
class DTypeError : public TypeError {
 public:
  using TypeError::TypeError;
};

/// An argument of the right type whose value, shape or device is wrong.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An index that is out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// An axis that does not exist. In Python it is a ValueError too, as in NumPy.
class AxisError : public IndexError {
 public:
  using IndexError::IndexError;
};

/// An integer division by zero.
class ZeroDivisionError : public Error {
 public:
  using Error::Error;
};

/// Memory that cannot be shared as it was asked to be.
class BufferError : public Error {
 public:
  using Error::Error;
};

/// A device that is out of memory.
class MemoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace onepass
