// Throws through cleanups, catches, a specification and frames of libstdc++.
#include <cstdio>
#include <stdexcept>
#include <string>

#define APART __attribute__((noinline))

struct Guard {
  int id;
  ~Guard() { std::printf("~%d ", id); }
};

APART void raise(int kind) {
  if (kind == 1) throw 42;
  if (kind == 2) std::stoi(std::string("not a number, and too long to be inline"));
  if (kind == 3) std::string("abc").substr(10);
  if (kind == 4) throw 2.5;
}

APART void specified(int kind) throw(int, double, std::exception) {
  Guard g{1};
  raise(kind);
}

inline APART double shared(int kind, double x) {
  Guard g{2};
  specified(kind);
  return x * kind;
}

APART void quiet(int kind) noexcept { raise(kind); }

APART void attempt(int kind) {
  Guard g{3};
  try {
    quiet(0);
    std::printf("%g ", shared(kind, 1.5));
  } catch (int n) {
    std::printf("int %d ", n);
  } catch (const std::invalid_argument &) {
    std::printf("argument ");
  } catch (const std::logic_error &) {
    std::printf("logic ");
  }
}

int main() {
  for (int kind = 0; kind < 5; kind++) {
    try {
      attempt(kind);
    } catch (...) {
      std::printf("other");
    }
    std::puts("");
  }
}
