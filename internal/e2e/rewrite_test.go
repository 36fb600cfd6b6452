package e2e

import (
	"bytes"
	"debug/elf"
	"path/filepath"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const testdata = "../../testdata"

// modes are the ways of rewriting whose results are run.
var modes = []struct {
	name    string
	options zrelink.Options
}{
	{"O2", zrelink.Options{Level: zrelink.O2}},
	{"Oz", zrelink.Options{Level: zrelink.Oz}},
	{"Om1", zrelink.Options{Level: zrelink.Om1}},
	{"nops", zrelink.Options{Level: zrelink.O0, InsertNops: 100}},
}

// optimize is strict, as a warning may stand for a panic in a pass.
func optimize(t *testing.T, path string, options zrelink.Options) ([]byte, *zrelink.Report) {
	t.Helper()
	options.Name, options.Strict = filepath.Base(path), true
	output, report, err := zrelink.Optimize(toolchain.ReadFile(t, path), options)
	if err != nil {
		if report != nil {
			for _, o := range report.Objects {
				for _, warning := range o.Warnings {
					t.Logf("%s: %s", o.Name, warning)
				}
			}
		}
		t.Fatal(err)
	}
	return output, report
}

// rewrite returns the paths of the rewritten files.
func rewrite(t *testing.T, options zrelink.Options, paths ...string) []string {
	t.Helper()
	var rewritten []string
	for _, path := range paths {
		output, _ := optimize(t, path, options)
		rewritten = append(rewritten, toolchain.WriteFile(t, filepath.Base(path), output))
	}
	return rewritten
}

func readELF(t *testing.T, data []byte) *elf.File {
	t.Helper()
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// code returns the executable sections' bytes, one after another.
func code(t *testing.T, data []byte) []byte {
	t.Helper()
	var all []byte
	for _, s := range readELF(t, data).Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			all = append(all, data[s.Offset:][:s.FileSize]...)
		}
	}
	return all
}

// checkPromises tests what the levels promise of any object, short of running it.
func checkPromises(t *testing.T, path string) {
	t.Helper()
	original := code(t, toolchain.ReadFile(t, path))
	if output, _ := optimize(t, path, zrelink.Options{Level: zrelink.O0}); !bytes.Equal(code(t, output), original) {
		t.Errorf("%s: -O0 changed the code", filepath.Base(path))
	}
	for _, level := range []zrelink.Level{zrelink.O1, zrelink.O2, zrelink.Os, zrelink.Oz} {
		output, _ := optimize(t, path, zrelink.Options{Level: level, Jobs: 1})
		if size := len(code(t, output)); size > len(original) {
			t.Errorf("%s: -%s grew the code from %d to %d bytes", filepath.Base(path), level, len(original), size)
		}
		if parallel, _ := optimize(t, path, zrelink.Options{Level: level, Jobs: 4}); !bytes.Equal(parallel, output) {
			t.Errorf("%s: -%s differs between -j1 and -j4", filepath.Base(path), level)
		}
	}
}
