package lift_test

import (
	"debug/elf"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/target"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

// fuzzSource has jump tables, literals, predicates, floating point, a loop, a tail call,
// and frames with arrays, stack arguments and variable arguments.
const fuzzSource = `
#include <stdarg.h>
int visit(int, const void *), many(int, int, int, int, int, int);
static int __attribute__((noinline)) leaf(int n, int k) { return n > k ? n * 70001 : k - n; }
int table(int n) {
  switch (n) { case 0: return leaf(n, 3); case 1: return visit(n, "one"); case 2: return visit(9, 0) * n;
    case 3: return leaf(7, 3) + 5; case 4: return visit(n, "four") - 2; case 5: return 11; }
  return 0;
}
int arrays(int n, int i) { int a[6] = {n}; for (volatile int k = 9; k; k--); visit(n, a); return many(1, 2, 3, 4, a[i], n); }
double floats(double x, int n) { double y = x * 1.5; visit(n, 0); return n ? x + y : y; }
int variable(int n, ...) { va_list ap; va_start(ap, n); int s = 0; while (n--) s += va_arg(ap, int); va_end(ap); return s; }`

// liftAll takes every function of a file as far as it goes, and returns how many reach SSA form.
func liftAll(t testing.TB, file *object.File) (lifted int) {
	tg, err := target.For(file)
	if err != nil {
		t.Fatal(err)
	}
	input := lift.Input{
		File: file, Target: tg, Facts: debuginfo.Read(file, tg.DebugABI()), NeverGrows: true,
		Describes: func(s *object.Section) bool { return s.IsDebug() || unwind.Owns(s) },
		Immovable: func(*lift.Section) *hold.Error { return nil },
		Handlers:  func(*lift.Unit) []lift.Handler { return nil },
		Parallel: func(n int, do func(int)) {
			for i := range n {
				do(i)
			}
		},
	}
	for _, m := range tg.Machines {
		input.Machines = append(input.Machines, m)
	}
	program, err := lift.Load(input)
	if err != nil {
		t.Fatal(err)
	}
	link := lift.Join(program)
	link.Analyze(lift.Analysis{Fit: func(*lift.Unit) bool { return true }})
	link.Fit(lift.Fitting{GlobalPointer: true, Constants: true, MayMove: func(_, _ *lift.Unit) bool { return true }})
	for _, u := range program.Units {
		if u.Held != nil && u.Held.Reason == hold.InternalError {
			t.Fatalf("%s: %v", u.Name, u.Held)
		}
		if u.Held == nil && u.Irregular == nil && virtualize(t, u) {
			lifted++
		}
	}
	return lifted
}

func virtualize(t testing.TB, u *lift.Unit) (lifted bool) {
	u.Bind(func(*lift.Unit) bool { return false })
	defer u.Commit(nil)
	for _, options := range []lift.Options{{}, {KeepBases: true}, {KeepFrame: true}} {
		if v, why := u.Virtualize(options); why == nil {
			lifted = true
			v.Prune()
			if err := v.Check(); err != nil {
				t.Fatalf("%s with %+v: %v", u.Name, options, err)
			}
		}
	}
	return lifted
}

// FuzzLift flips bits in compiled code. Whatever comes of that, a function is either given
// up with a reason or becomes sound IR. Each three bytes of damage are an offset and the bits.
func FuzzLift(f *testing.F) {
	source := toolchain.WriteFile(f, "fuzz.c", fuzzSource)
	const together = "-fno-function-sections"
	var files [][]byte
	for _, path := range []string{
		toolchain.M0.Compile(f, source, "-Os", together),
		toolchain.M4.Compile(f, source, "-O0", "-g", together),
		toolchain.A32.Compile(f, source, "-O2"),
		toolchain.Thumb2.CompileClang(f, source, "-O2", "-march=armv7-a"),
		toolchain.MIPS.Compile(f, source, "-O2"),
		toolchain.MIPSEL.Compile(f, source, "-O0", "-g", together),
	} {
		if lifted := liftAll(f, toolchain.LoadObject(f, path)); lifted < 4 {
			f.Fatalf("only %d functions of file %d are lifted", lifted, len(files))
		}
		files = append(files, toolchain.ReadFile(f, path))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1200 {
		f.Add(uint8(i%len(files)), binary.LittleEndian.AppendUint64(nil, random.Uint64())[:3+i/len(files)%2*3])
	}
	f.Fuzz(func(t *testing.T, which uint8, damage []byte) {
		file, err := object.Parse(slices.Clone(files[int(which)%len(files)]))
		if err != nil {
			t.Fatal(err)
		}
		code := file.Sections[slices.IndexFunc(file.Sections, func(s *object.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 })].Data
		for ; len(damage) >= 3; damage = damage[3:] {
			code[int(binary.LittleEndian.Uint16(damage))%len(code)] ^= damage[2]
		}
		liftAll(t, file)
	})
}
