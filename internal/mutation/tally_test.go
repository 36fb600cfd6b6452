package mutation

import (
	"fmt"
	"strings"
	"sync"
	"text/tabwriter"
)

// outcome is what became of a mutant.
type outcome string

const (
	caught     outcome = "behaved differently, rejected"
	escaped    outcome = "behaved differently, ACCEPTED"
	unproved   outcome = "behaved alike, rejected"
	harmless   outcome = "behaved alike, accepted"
	sieved     outcome = "rejected, not run"
	unlinkable outcome = "refused by the linker"
	anyOutcome outcome = ""
)

type result struct {
	family  string
	kind    kind
	outcome outcome
}

// tally counts mutants.
type tally struct {
	mutex   sync.Mutex
	results []result
}

func (t *tally) add(family string, k kind, o outcome) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.results = append(t.results, result{family, k, o})
}

// sum counts the results that match. An empty string matches all.
func (t *tally) sum(family string, k kind, o outcome) (n int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, r := range t.results {
		if (family == "" || family == r.family) && (k == "" || k == r.kind) && (o == anyOutcome || o == r.outcome) {
			n++
		}
	}
	return n
}

// String is a table by encoding: the mutants that were caught by kind, and then all by outcome.
func (t *tally) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(title any, cell func(family string) any, total any) {
		fmt.Fprint(w, title, "\t")
		for _, f := range families {
			fmt.Fprint(w, cell(f.name), "\t")
		}
		fmt.Fprint(w, total, "\t\n")
	}
	row("", func(family string) any { return family }, "all")
	for _, k := range kinds {
		row(k, func(family string) any { return t.sum(family, k, caught) }, t.sum("", k, caught))
	}
	for _, o := range []outcome{caught, escaped, unproved, harmless, sieved, unlinkable} {
		row(o, func(family string) any { return t.sum(family, "", o) }, t.sum("", "", o))
	}
	_ = w.Flush() // a strings.Builder never fails
	return text.String()
}
