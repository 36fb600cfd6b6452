// Bench measures zrelink and rewrites the generated tables in docs/results.md.
// It runs from the repository's root, by way of scripts/bench.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	page := flag.String("page", "docs/results.md", "the `file` whose tables are rewritten")
	packages := flag.String("packages", "", "the Debian packages whose versions are recorded")
	only := flag.String("only", "", "measure only `part`: programs, sharing, libc, whole or speed")
	names := flag.String("targets", "m4,m0,a32,mipsel,mips", "the targets that get a row")
	flag.Parse()
	if flag.NArg() > 0 || !slices.Contains([]string{"", "programs", "sharing", "libc", "whole", "speed"}, *only) {
		flag.Usage()
		os.Exit(2)
	}
	targets, err := targetsNamed(strings.Split(*names, ","))
	if err != nil {
		log.Fatal(err)
	}
	if err := updatePage(*page, targets, *only, strings.Fields(*packages)); err != nil {
		log.Fatal(err)
	}
}

// updatePage writes nothing unless every measurement succeeds.
func updatePage(path string, targets []target, only string, packages []string) error {
	tables, err := measure(targets, only)
	if err != nil {
		return err
	}
	if len(packages) > 0 {
		versions, err := versionTable(packages)
		if err != nil {
			return err
		}
		tables = append(tables, versions)
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(contents)
	for _, t := range tables {
		if page, err = t.replaceIn(page); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return os.WriteFile(path, []byte(page), 0o644)
}

func measure(targets []target, only string) ([]table, error) {
	scratch, err := os.MkdirTemp("", "zrelink-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	size, executed := newSizeTable(), newExecutedTable()
	others := []struct {
		part string
		table
		row func(*builder) ([]string, error)
	}{
		{"sharing", newSharingTable(), sharingRow}, {"sharing", newClangTable(), clangRow},
		{"libc", newLibcTable(), libcRow}, {"whole", newWholeTable(), wholeRow}, {"speed", newSpeedTable(), speedRow},
	}
	for _, tg := range targets {
		b, err := newBuilder(tg, scratch)
		if err != nil {
			return nil, err
		}
		if only == "" || only == "programs" {
			log.Printf("%s: programs", tg.Name)
			results, err := measurePrograms(b)
			if err != nil {
				return nil, err
			}
			size.rows = append(size.rows, sizeRow(tg, results))
			executed.rows = append(executed.rows, executedRow(tg, results))
		}
		for i := range others {
			if t := &others[i]; only == "" || only == t.part {
				log.Printf("%s: %s", tg.Name, t.name)
				row, err := t.row(b)
				if err != nil {
					return nil, err
				}
				t.rows = append(t.rows, row)
			}
		}
	}
	tables := []table{size, executed}
	for _, t := range others {
		tables = append(tables, t.table)
	}
	return slices.DeleteFunc(tables, func(t table) bool { return len(t.rows) == 0 }), nil
}
