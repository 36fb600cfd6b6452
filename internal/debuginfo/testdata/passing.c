// Functions that use more registers than the types in their DWARF suggest.

int promoted(double, int);
int promoted(x, n) float x; int n; { return x + n; }

struct __attribute__((packed)) gapped { char a; long long : 8; char b; };
int unnamed_bit_field(int a, struct gapped g) { return g.b; }

struct six { short a[3]; };
int atomic_struct(int a, _Atomic struct six s) { return ((short *)&s)[2]; }

typedef struct six aligned_six __attribute__((aligned(8)));
int aligned_typedef(int a, aligned_six s) { return s.a[2]; }

typedef char bytes __attribute__((vector_size(8)));
int split_vector(bytes v) { return v[7]; }

struct wrapped { int __attribute__((vector_size(8))) v; } wrapped;
struct wrapped wrapped_vector(void) { return wrapped; }

#ifdef MATRICES
typedef int matrix __attribute__((matrix_type(2, 2)));
matrix square;
matrix whole_matrix(void) { return square; }
#endif
