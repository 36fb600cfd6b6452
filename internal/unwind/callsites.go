package unwind

import (
	"fmt"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
)

// noSite stands for code that the call-site table leaves out. In C++ an
// exception from there ends the program, so it differs from a site with no pad.
const noSite = -1

// extent returns how far into the code the sites and their pads reach.
func (l *lsda) extent() uint32 {
	var n uint32
	for _, s := range l.sites {
		n = max(n, s.end, s.pad+1)
	}
	return n
}

// appendCallSites appends the sites that overlap a range of the section.
func (l *lsda) appendCallSites(sites []CallSite, start, end uint32) []CallSite {
	for _, s := range l.sites {
		c := CallSite{Start: l.base + s.start, End: l.base + s.end}
		if s.pad != 0 {
			c.Pad, c.HasPad = l.base+s.pad, true
		}
		if c.Start < end && c.End > start {
			sites = append(sites, c)
		}
	}
	return sites
}

// siteAt returns the index of the site that holds an old section offset.
func (l *lsda) siteAt(old uint32) int {
	old -= l.base
	i := sort.Search(len(l.sites), func(i int) bool { return l.sites[i].end > old })
	if i == len(l.sites) || l.sites[i].start > old {
		return noSite
	}
	return i
}

// A run is a stretch of new code that came from one site.
type run struct {
	start, end uint32
	site       int
	calls      bool // it has a call from which an exception can come back
}

func (l *lsda) runs(fn *codemap.Func) []run {
	var runs []run
	for i, span := range fn.Spans {
		if span.Role == codemap.Data {
			continue
		}
		origin := span.Origin
		if l.table.inCallSlot(fn.Spans, i) {
			origin = fn.Spans[i-1].Origin // a call is looked up by its return address less 1
		}
		if site := l.siteAt(origin); len(runs) == 0 || runs[len(runs)-1].site != site {
			runs = append(runs, run{start: span.New - fn.NewStart, site: site})
		}
		last := &runs[len(runs)-1]
		last.end = span.New + span.Size - fn.NewStart
		last.calls = last.calls || span.Role == codemap.Call && !span.BecameTail
	}
	return runs
}

// inCallSlot reports whether a span is the delay slot of a call.
func (a abi) inCallSlot(spans []codemap.Span, i int) bool {
	return a.mips && i > 0 && spans[i-1].Role == codemap.Call && spans[i-1].Size > 0
}

// inDetourSlot reports whether a span is the delay slot of a call of a routine.
func (a abi) inDetourSlot(spans []codemap.Span, i int) bool {
	return a.mips && i > 0 && spans[i-1].Role == codemap.Detour
}

// onlyCallsThrow reports whether every site has a call to account for it. One
// that has none is there for a trap, as with -fnon-call-exceptions.
func (l *lsda) onlyCallsThrow(fn *codemap.Func) bool {
	calls := make([]bool, len(l.sites))
	for _, span := range fn.Spans {
		if span.Role != codemap.Call {
			continue
		}
		if site := l.siteAt(span.Origin); site != noSite {
			calls[site] = true
		}
	}
	return !slices.Contains(calls, false)
}

// sitesFor returns the call-site table of the rewritten function.
func (l *lsda) sitesFor(fn *codemap.Func) ([]site, error) {
	runs := l.runs(fn)
	if l.onlyCallsThrow(fn) {
		// What cannot throw needs no entry, and does not keep two apart.
		runs = slices.DeleteFunc(runs, func(r run) bool { return !r.calls })
	}
	var sites []site
	for i, r := range runs {
		if r.site == noSite {
			continue
		}
		to := l.sites[r.site].landing
		if to.pad != 0 {
			pad, ok := fn.Labels[l.base+to.pad]
			if !ok || pad <= fn.NewStart {
				return nil, fmt.Errorf("the landing pad at %#x is gone or now starts the function", l.base+to.pad)
			}
			to.pad = pad - fn.NewStart
		}
		if last := len(sites) - 1; last >= 0 && runs[i-1].site != noSite && sites[last].landing == to {
			sites[last].end = r.end
		} else {
			sites = append(sites, site{r.start, r.end, to})
		}
	}
	return sites, nil
}

func (l *lsda) growth(fn *codemap.Func) (int, error) {
	sites, err := l.sitesFor(fn)
	before, after := int(l.end-l.start), l.sizeWith(sites)
	switch last := l.end == l.table.size(); {
	case l.table.format == armHandlers && last:
		return max(after-before, wordAligned(after)-wordAligned(before)), err
	case l.table.format == armHandlers:
		return wordAligned(after) - wordAligned(before), err
	case last:
		return after - before, err
	}
	// Types further on in the section stay aligned, and so move by whole words.
	return wordAligned(after - before), err
}

func (l *lsda) regenerate(fn *codemap.Func) (err error) {
	l.sites, err = l.sitesFor(fn)
	return err
}

func (l *lsda) shift(code *codemap.Section) error {
	base := newAddress(code, l.base)
	for i := range l.sites {
		s := &l.sites[i]
		s.start, s.end = newAddress(code, l.base+s.start)-base, newEnd(code, l.base+s.end)-base
		if s.pad != 0 {
			s.pad = newAddress(code, l.base+s.pad) - base
		}
	}
	return nil
}
