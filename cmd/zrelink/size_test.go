package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/report/sizes"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// berkeleySize is what the size of binutils prints as its total.
func berkeleySize(t *testing.T, tg toolchain.Target, path string) (text, data, bss int64) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(toolchain.Output(t, tg.Tool("size"), "--totals", "--common", path)), "\n")
	if _, err := fmt.Sscan(lines[len(lines)-1], &text, &data, &bss); err != nil {
		t.Fatal(err)
	}
	return text, data, bss
}

// totalSize requires every kind of row to add up to the same total.
func totalSize(t *testing.T, path string) sizes.File {
	t.Helper()
	var report sizes.Report
	for _, by := range []string{"section", "member", "source", "symbol"} {
		report = reportJSON[sizes.Report](t, "size", "--by="+by, path)
		var sum sizes.Size
		for _, row := range report.Rows {
			sum.Flash, sum.RAM = sum.Flash+row.Flash, sum.RAM+row.RAM
		}
		if sum != report.Total || !slices.IsSortedFunc(report.Rows, func(a, b sizes.Row) int { return int(max(b.Flash, b.RAM) - max(a.Flash, a.RAM)) }) {
			t.Errorf("the rows by %s are out of order, or add up to %v, not %v", by, sum, report.Total)
		}
	}
	return report.Files[0]
}

func sizeRow(t *testing.T, path, name string) sizes.Row {
	t.Helper()
	rows := reportJSON[sizes.Report](t, "size", "--by=symbol", path).Rows
	i := slices.IndexFunc(rows, func(row sizes.Row) bool { return row.Name == name })
	if i < 0 {
		t.Fatalf("%s has no row %q", path, name)
	}
	return rows[i]
}

func TestSizeAgreesWithBinutils(t *testing.T) {
	for _, tg := range []toolchain.Target{toolchain.M4, toolchain.MIPS} {
		t.Run(tg.Name, func(t *testing.T) {
			t.Parallel()
			object := tg.Compile(t, reportSources+"versions.c", "-O2", "-fcommon", "-DFILE_NUMBER=1", "-DNEW")
			for _, path := range []string{object, tg.Library(t, "libm.a")} {
				text, data, bss := berkeleySize(t, tg, path)
				if got := totalSize(t, path).Size; got != (sizes.Size{Flash: text + data, RAM: data + bss}) {
					t.Errorf("%s has %v, but text %d, data %d and bss %d", path, got, text, data, bss)
				}
			}
		})
	}
}

func TestSizeAgreesWithRawBinary(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		toolchain.Target
		image string
	}{
		"m0":   {toolchain.M0, demoFirmware(t, "m0")},
		"mips": {toolchain.MIPS, demoFirmware(t, "mips")},
		"gaps": {toolchain.M4, toolchain.M4.Link(t, reportSources+"frames.c", "-Wl,-Tdata=0x80000")},
	} {
		raw := filepath.Join(t.TempDir(), "raw.bin")
		toolchain.Output(t, c.Tool("objcopy"), "-O", "binary", c.image, raw)
		got := totalSize(t, c.image)
		if want := int64(len(toolchain.ReadFile(t, raw))); got.Flash+got.Gaps != want || (got.Gaps > 0) != (name == "gaps") {
			t.Errorf("%s has %+v, but its raw binary %d bytes", name, got, want)
		}
		if name == "gaps" {
			continue
		}
		if row := sizeRow(t, c.image, "task_stack"); row.Size != (sizes.Size{RAM: 1024}) || row.Source != "demo.c" {
			t.Errorf("%s: %+v", name, row)
		}
		for _, row := range reportJSON[sizes.Report](t, "size", c.image).Rows {
			if row.Name == ".data" && (row.Flash == 0 || row.RAM != row.Flash) || (row.Name == ".init_array" || row.Name == ".vectors") && row.RAM != 0 {
				t.Errorf("%s: %+v", name, row)
			}
		}
	}
}

func TestSizeOfSymbols(t *testing.T) {
	t.Parallel()
	const assembly = `.syntax unified; .thumb; .balign 8
		.global outer, second, inner, bare
		.type outer, %function; .type second, %function; .type inner, %function
		outer: second: nop; nop
		inner: nop; .size inner, 2
		ldr r0, =0x12345678; bx lr; .size outer, .-outer; .size second, .-second
		.ltorg
		.type tiny, %function; tiny: bx lr; .size tiny, 2
		.balign 8
		bare: nop; bx lr; nop; nop`
	got := map[string]int64{}
	for _, row := range reportJSON[sizes.Report](t, "size", "--by=symbol", toolchain.M0.Compile(t, toolchain.WriteFile(t, "a.s", assembly))).Rows {
		got[strings.Join(append([]string{row.Name}, row.Aliases...), "=")] = row.Flash
	}
	if diff := cmp.Diff(map[string]int64{"outer=second": 14, "inner": 2, "tiny": 2, "[padding]": 6, "bare": 8}, got); diff != "" {
		t.Error(diff)
	}

	source := toolchain.WriteFile(t, "motor.cc", "namespace drive { int turns[5] = {1}; int step(int n, char) { return turns[n]; } }")
	for _, path := range []string{
		toolchain.MIPSEL.Compile(t, source, "-g"),
		toolchain.M4.Link(t, toolchain.M4.CompileClang(t, source, "-g"), reportSources+"frames.c", "-Wl,--no-gc-sections"),
		toolchain.M0.Link(t, source, reportSources+"frames.c", "-g", "-flto", "-Wl,-u,_ZN5drive4stepEic,-u,_ZN5drive5turnsE"),
	} {
		if row := sizeRow(t, path, "drive::turns"); row.Size != (sizes.Size{Flash: 20, RAM: 20}) || row.Source != source {
			t.Errorf("%+v", row)
		}
		if row := sizeRow(t, path, "drive::step(int, char)"); row.Symbol != "_ZN5drive4stepEic" || row.Source != source {
			t.Errorf("%+v", row)
		}
	}
}

// twoVersions links versions.c, each version from a folder of its own.
func twoVersions(t *testing.T, tg toolchain.Target, flags ...string) (images [2]string) {
	for version := range images {
		var objects []string
		for number := 1; number <= 2; number++ {
			source := toolchain.WriteFile(t, fmt.Sprintf("file%d.c", number), toolchain.ReadFile(t, reportSources+"versions.c"))
			objects = append(objects, tg.Compile(t, source, append(flags, "-O2", fmt.Sprint("-DFILE_NUMBER=", number), fmt.Sprint("-DNEW=", version))...))
		}
		images[version] = filepath.Join(t.TempDir(), "program.elf")
		toolchain.Output(t, tg.GCCCommand(append(objects, "-nostdlib", "-static", "-Wl,-e,main", "-o", images[version])...)...)
	}
	return images
}

func TestDiff(t *testing.T) {
	for _, c := range []struct {
		toolchain.Target
		debug string
	}{{toolchain.M4, "-g"}, {toolchain.MIPSEL, "-g"}, {toolchain.M4, "-g0"}} {
		t.Run(c.Name+c.debug, func(t *testing.T) {
			t.Parallel()
			images := twoVersions(t, c.Target, c.debug)
			old, updated := images[0], images[1]
			wantAll(t, succeed(t, "size", "--by=symbol", updated), "scale.constprop.0")
			diff := reportJSON[sizes.Diff](t, "diff", old, updated)
			got, sum := map[string]sizes.Status{}, sizes.Size{}
			for _, row := range diff.Rows {
				sum.Flash, sum.RAM = sum.Flash+row.Delta.Flash, sum.RAM+row.Delta.RAM
				switch row.Name {
				case "flush":
					got[filepath.Base(row.Source)] = row.Status
				case "scale":
					if row.Old.Flash == 0 || row.New.Flash == 0 {
						t.Errorf("the clone is not matched: %+v", row)
					}
				case "buffer", "table", "main", "alias_of_main":
					got[row.Name] = row.Status
				}
			}
			if wrong := cmp.Diff(map[string]sizes.Status{"file2.c": sizes.Grew, "buffer": sizes.Added, "table": sizes.Removed}, got); wrong != "" {
				t.Error(wrong)
			}
			if sum != diff.Delta || diff.Delta.Flash != totalSize(t, updated).Flash-totalSize(t, old).Flash || diff.Delta.RAM != 512 {
				t.Errorf("the rows add up to %v, and the totals differ by %v", sum, diff.Delta)
			}
			for _, row := range reportJSON[sizes.Diff](t, "diff", "--by=source", old, updated).Rows {
				if strings.HasSuffix(row.Name, ".c") && (row.Status == sizes.Added || row.Status == sizes.Removed) {
					t.Errorf("a source file in another folder is not matched: %+v", row)
				}
			}
			wantAll(t, succeed(t, "diff", old, old), "No symbol changed")
			checkPage(t, succeed(t, "diff", "--format=html", old, updated))
		})
	}
}

// checkPage requires a page that holds disassembly, fetches nothing and may run its script.
func checkPage(t *testing.T, page string) {
	t.Helper()
	_, script, _ := strings.Cut(page, "<script>")
	script, _, _ = strings.Cut(script, "</script>")
	hash := sha256.Sum256([]byte(script))
	wantAll(t, page, "default-src 'none'", "'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"'", `["flush","code",".text"`)
	if !regexp.MustCompile(`\[\d+,\d,"","(bx lr|jr \$ra)"\]`).MatchString(page) || regexp.MustCompile(`https?:|src=|url\(`).MatchString(page) {
		t.Error("the page lacks disassembly, or refers to another file")
	}
}

func TestSizeBudgets(t *testing.T) {
	t.Parallel()
	images := twoVersions(t, toolchain.M4)
	size := totalSize(t, images[1])
	for flags, want := range map[string]string{
		fmt.Sprintf("--max-flash=%d --max-ram=%#x --max-growth=0.5K", size.Flash, size.RAM): "",
		fmt.Sprint("--max-flash=", size.Flash-1):                                            "1 over its budget",
		"--max-ram=0.5KiB":                                                                  "RAM is 520 bytes, 8 over its budget of 512",
		"--max-growth=50%":                                                                  "RAM growth is 512 bytes, 508 over its budget of 4",
	} {
		output := filepath.Join(t.TempDir(), "size.md")
		got := invoke(append(strings.Fields("diff "+flags), images[0], images[1], "-o", output)...)
		if got.Status != map[bool]int{true: exitSuccess, false: exitBudget}[want == ""] || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %+v", flags, got)
		}
		wantAll(t, string(toolchain.ReadFile(t, output)), "| **Flash** |", want)
	}
	if got := invoke("size", "--max-flash=1", images[0], images[1]); got.Status != exitBudget || !strings.Contains(got.Stdout, "2 files") {
		t.Errorf("%+v", got)
	}
}
