// In place of CuPy's own, which needs the CUDA toolkit.
#pragma once

class float16 {
  _Float16 value;

 public:
  float16() {}
  template <class T> float16(T given) : value((_Float16)given) {}
  operator float() const { return value; }
};
