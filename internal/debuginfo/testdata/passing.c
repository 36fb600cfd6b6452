// Functions that use more registers than the types in their DWARF suggest.

int promoted(double, int);
int promoted(x, n) float x; int n; { return x + n; }
