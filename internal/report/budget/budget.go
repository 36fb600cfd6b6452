// Package budget reads limits on size as people type them, and checks them.
package budget

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink/internal/lazy"
	"github.com/zrelink/zrelink/internal/report/render"
)

// Limit is a number of bytes or a percentage. As a flag's value, its zero is no limit.
type Limit struct {
	// Relative allows a percentage, and a limit below 0.
	Relative bool

	text    string
	amount  float64
	percent bool
}

// Every unit is a power of 1024, as in linker scripts and data sheets.
var units = map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}

const numberSyntax = `0x[0-9a-f]+|[1-9]\d{0,2}(?:,\d{3})+|\d+\.?\d*|\.\d+`

var syntax = lazy.Regexp(`^([-+]?)(` + numberSyntax + `)\s*(?:(%)|(?:([kmg])i?)?(?:b|bytes?)?)$`)

// Set reads a limit.
func (l *Limit) Set(text string) error {
	parts := syntax().FindStringSubmatch(strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text), "_", "")))
	if parts == nil {
		return errors.New("not a size such as 65536, 64K, 1.5MiB or 0x10000")
	}
	sign, digits, percent, unit := parts[1], strings.ReplaceAll(parts[2], ",", ""), parts[3] != "", parts[4]
	if strings.HasPrefix(digits, "0x") {
		digits += "p0"
	}
	amount, err := strconv.ParseFloat(sign+digits, 64)
	switch amount *= units[unit]; {
	case err != nil || math.Abs(amount) > 1<<40:
		return errors.New("too large")
	case percent && !l.Relative:
		return errors.New("a percentage is only for --max-growth; give a size such as 64K")
	case amount < 0 && !l.Relative:
		return errors.New("a size cannot be negative")
	case !percent && unit == "" && strings.Contains(digits, "."):
		return errors.New("a number of bytes has no decimal point; leave it out, or add a unit such as K")
	}
	l.text, l.amount, l.percent = text, amount, percent
	return nil
}

func (l *Limit) String() string { return l.text }

// Type names the value in a flag's help.
func (*Limit) Type() string { return "SIZE" }

// Bytes is the limit, where a percentage is of base.
func (l *Limit) Bytes(base int64) int64 {
	const roundingError = 1e-6
	if l.percent {
		return int64(math.Floor(l.amount*float64(base)/100 + roundingError))
	}
	return int64(math.Floor(l.amount))
}

// Result is how a size stands to its limit.
type Result struct {
	Name   string `json:"name"`
	Limit  int64  `json:"limit"`
	Actual int64  `json:"actual"`
	// Unknown says that Actual is only a lower bound.
	Unknown bool `json:"unknown,omitempty"`
	Met     bool `json:"met"`
}

// Results is the budgets that were set.
type Results []Result

// Check adds a result if the limit is set.
func (r *Results) Check(name string, limit *Limit, actual, base int64) {
	if limit.text != "" {
		*r = append(*r, Result{Name: name, Limit: limit.Bytes(base), Actual: actual, Met: actual <= limit.Bytes(base)})
	}
}

func (r Result) String() string {
	number := func(n int64) string { return render.Number(n).Text }
	actual := number(r.Actual)
	if r.Unknown {
		actual = "at least " + actual
	}
	switch {
	case r.Actual > r.Limit:
		return fmt.Sprintf("%s is %s bytes, %s over its budget of %s", r.Name, actual, number(r.Actual-r.Limit), number(r.Limit))
	case r.Unknown:
		return fmt.Sprintf("%s is %s bytes, and may exceed its budget of %s", r.Name, actual, number(r.Limit))
	}
	return fmt.Sprintf("%s is %s bytes, %s under its budget of %s", r.Name, actual, number(r.Limit-r.Actual), number(r.Limit))
}

// Broken says which budgets are not met, and is "" if all are.
func (r Results) Broken() string {
	var broken []string
	for _, result := range r {
		if !result.Met {
			broken = append(broken, result.String())
		}
	}
	return strings.Join(broken, "; ")
}

// Document has a line for each budget.
func (r Results) Document() (doc render.Document) {
	for _, result := range r {
		verdict := render.Textf("Over budget:").In(render.Bad)
		if result.Met {
			verdict = render.Textf("Passed:").In(render.Good)
		} else if result.Actual <= result.Limit {
			verdict.Text = "Not shown to fit:"
		}
		doc = append(doc, render.Paragraph{verdict, render.Textf(" %s.", result)})
	}
	return doc
}
