extern "C" int visit(int, ...);

struct Guard {
  int id;
  explicit Guard(int id) : id(id) { visit(id); }
  virtual ~Guard() { visit(-id); }
};

template <class T> __attribute__((noinline)) T sum(const T *values, int n) {
  T total{};
  for (int i = 0; i < n; i++) {
    Guard guard(i);
    total += values[i];
  }
  return total;
}

extern "C" int loops(int n) {
  int small[] = {n, 2, 3};
  long long large[] = {n, 5};
  return sum(small, n) + sum(large, n);
}
