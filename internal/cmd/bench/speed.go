package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const duktapeSource = "/usr/share/duktape/duktape.c"

// speedRuns is how often each command runs. They take turns, so that a busy spell slows all alike.
const speedRuns = 9

func newSpeedTable() table {
	return table{name: "speed", header: []string{"Target", "GCC", "zrelink `-O2`", "zrelink `-Oz`"}}
}

// usage is what a command took, with its children.
type usage struct {
	seconds float64
	peakKiB int
}

func (u usage) String() string { return fmt.Sprintf("%.2f s, %d MiB", u.seconds, u.peakKiB>>10) }

// speedRow measures the command, as only that sets the collector's pace.
func speedRow(b *builder) ([]string, error) {
	program, object := filepath.Join(b.scratch, "zrelink"), filepath.Join(b.scratch, "duktape.o")
	if _, err := output("go", "build", "-o", program, "./cmd/zrelink"); err != nil {
		return nil, err
	}
	commands := [][]string{
		b.GCCCommand("-Os", "-g", "-w", "-DNDEBUG", "-c", duktapeSource, "-o", object),
		{program, "-q", "-O2", object, "-o", object + ".small"},
		{program, "-q", "-Oz", object, "-o", object + ".small"},
	}
	runs := make([][]usage, len(commands))
	for range speedRuns {
		for i, command := range commands {
			u, err := usageOf(command, filepath.Join(b.scratch, "usage"))
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], u)
		}
	}
	gcc := median(runs[0])
	row := []string{b.title, gcc.String()}
	for _, list := range runs[1:] {
		u := median(list)
		row = append(row, fmt.Sprintf("%v (%.1f%%)", u, 100*u.seconds/gcc.seconds))
	}
	return row, nil
}

func usageOf(command []string, record string) (u usage, err error) {
	if _, err := output(append([]string{"/usr/bin/time", "-f", "%U %S %M", "-o", record}, command...)...); err != nil {
		return u, err
	}
	text, err := os.ReadFile(record)
	if err != nil {
		return u, err
	}
	var user, system float64
	_, err = fmt.Sscan(string(text), &user, &system, &u.peakKiB)
	u.seconds = user + system
	return u, err
}

// median is the middle time, with the most memory of any run.
func median(runs []usage) usage {
	var seconds []float64
	peak := 0
	for _, u := range runs {
		seconds, peak = append(seconds, u.seconds), max(peak, u.peakKiB)
	}
	slices.Sort(seconds)
	return usage{seconds[len(seconds)/2], peak}
}
