int visit(int, int);
void keep(void *);

int removed(int n) { int kept = visit(n, 1); return kept + visit(n, 2); }

int twice(int n, int unused) {
  int mode = 3;
  visit(mode, n);
  mode = 4;
  visit(mode, n);
  keep(0);
  return n;
}

int leaves(int n) {
  int (*pointer)(int) = removed;
  keep(0);
  return visit(5, 6);
}

static inline void inlined(int inner) { visit(inner, 0); keep(0); }

void forgets(int outer) { inlined(outer); keep(0); }

void stores(void) { int local; keep(&local); }
