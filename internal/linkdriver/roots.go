package linkdriver

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/lazy"
	"github.com/zrelink/zrelink/internal/object"
)

var (
	// ordinaryName matches the sections that compilers choose by themselves.
	ordinaryName = lazy.Regexp(`^\.(text|s?rodata|s?data|s?bss|tdata|tbss|lit[48]|gnu\.linkonce)(\.|$)`)
	// ordinaryPattern matches the patterns that take such sections wholesale.
	ordinaryPattern = lazy.Regexp(`^(\.(text|s?rodata|s?data|s?bss|tdata|tbss|lit[48]|gnu\.linkonce(\.\w+)?)` +
		`(\.(unlikely|\*_unlikely|exit|startup|hot|sorted|rel|rel\.ro|rel\.ro\.local|rel\.local|str[\d.]*|cst\d*))?)?\.?\*?$`)
	// describesCode matches unwind data, which lives and dies with its function.
	describesCode = lazy.Regexp(`^\.(ARM\.exidx|ARM\.extab|eh_frame|gcc_except_table)`)
)

// findRoots fills in Kept, and opens what lies there.
func (v *viewer) findRoots() {
	var rules []rule
	for _, sc := range v.session.sources.scripts {
		rules = append(rules, sc.rules...)
	}
	for _, o := range v.objects {
		asWhole := v.keepSections(o, rules)
		v.keepOrigins(o, asWhole)
		v.openKept(o, asWhole)
		v.openDiscarded(o, rules)
	}
	if v.session.args.collectsGarbage() {
		v.keepUnexplained()
	}
}

// keepSections returns the kept sections that are more than a compiler's functions
// and variables side by side.
func (v *viewer) keepSections(o *Object, rules []rule) (asWhole map[*object.Section]bool) {
	asWhole = map[*object.Section]bool{}
	singled, kept := o.singledOutBy(rules)
	// The code of an archive's member is there because something needed a part of it.
	// Without --gc-sections, all else is there because the user said so.
	collects := v.session.args.collectsGarbage()
	onDemand := o.input.in.isArchive && !v.session.args.has("whole-archive")
	for _, s := range o.File.Sections {
		if v.Output[s] == "" || s.Flags&elf.SHF_ALLOC == 0 || describesCode().MatchString(s.Name) {
			continue
		}
		matches := func(pattern string) bool { return glob(pattern, s.Name) }
		special := s.Type != elf.SHT_PROGBITS && s.Type != elf.SHT_NOBITS || s.Flags&sectionRetained != 0
		wanted := !collects && (!onDemand || s.Flags&elf.SHF_EXECINSTR == 0)
		asWhole[s] = special || !ordinaryName().MatchString(s.Name) || slices.ContainsFunc(singled, matches)
		if asWhole[s] || wanted {
			v.Kept[s] = true
		}
		v.program.pinned[s] = special || wanted || slices.ContainsFunc(kept, matches)
	}
	return asWhole
}

// singledOutBy returns the section patterns with which scripts keep parts of the
// object or place them by name, and the former alone.
func (o *Object) singledOutBy(rules []rule) (patterns, kept []string) {
	for _, r := range rules {
		if r.discard || !o.matches(r.file.text) {
			continue
		}
		for _, pattern := range r.sections {
			if r.keep || r.file.text != "*" || !ordinaryPattern().MatchString(pattern) {
				patterns = append(patterns, pattern)
			}
		}
		if r.keep {
			kept = append(kept, r.sections...)
		}
	}
	return patterns, kept
}

// matches reports whether either linker could take the file pattern to mean the object.
func (o *Object) matches(pattern string) bool {
	in := o.input
	member := in.members[0].Name
	file, memberPattern := splitPattern(pattern)
	if file != pattern {
		return file == "" && glob(memberPattern, in.in.path) || glob("*"+file, in.in.path) && glob(memberPattern+"*", member)
	}
	return glob(pattern, in.in.path) || glob(pattern, member) || in.in.isArchive && glob(pattern, in.in.path+":"+member) ||
		strings.HasSuffix(in.in.path, "/"+pattern) && !in.in.isArchive
}

// keepOrigins keeps what may be found by its address alone, such as a vector table or a
// first instruction: whatever starts an output section or follows a script's symbol.
func (v *viewer) keepOrigins(o *Object, asWhole map[*object.Section]bool) {
	for _, s := range o.File.Sections {
		entry := v.program.listed[s]
		if entry == nil || s.Type == elf.SHT_NOBITS || describesCode().MatchString(s.Name) || !entry.opens {
			continue
		}
		compiled := false
		for _, sym := range o.File.Symbols {
			if sym.Section == s && sym.Type == elf.STT_FUNC && sym.Value&^1 == 0 && sym.Size > 0 {
				v.Open[sym], compiled = true, true
			}
		}
		if !compiled {
			v.Kept[s], asWhole[s] = true, true
		}
	}
}

// openKept opens the global symbols of kept sections. In those that are there as a
// whole, a local function may be entered by its address too.
func (v *viewer) openKept(o *Object, asWhole map[*object.Section]bool) {
	for _, sym := range o.File.Symbols {
		if v.Kept[sym.Section] && sym.Bind != elf.STB_LOCAL || asWhole[sym.Section] && sym.Type == elf.STT_FUNC {
			v.Open[sym] = true
		}
	}
}

// openDiscarded opens what a section refers to that a script keeps only to discard it. A build
// that links twice reads the addresses from it the first time, and has them as numbers now.
func (v *viewer) openDiscarded(o *Object, rules []rule) {
	var patterns []string
	for _, r := range rules {
		if r.discard && r.keep && o.matches(r.file.text) {
			patterns = append(patterns, r.sections...)
		}
	}
	byOffset := map[*object.Section]bool{}
	for _, s := range o.File.Sections {
		if v.Output[s] != "" || s.Flags&elf.SHF_ALLOC == 0 || !slices.ContainsFunc(patterns, func(pattern string) bool { return glob(pattern, s.Name) }) {
			continue
		}
		for _, r := range s.Relocs {
			switch target := cmp.Or(v.Bound[r.Symbol], r.Symbol); {
			case target == nil || v.Output[target.Section] == "":
			case target.Type == elf.STT_SECTION:
				v.Kept[target.Section], byOffset[target.Section] = true, true
			default:
				v.Open[target] = true
			}
		}
	}
	if len(byOffset) > 0 {
		v.openKept(o, byOffset)
	}
}

// keepUnexplained keeps the sections that survived the linker's garbage collection
// although no root known here leads to them. The linker knows of one more.
func (v *viewer) keepUnexplained() {
	reached := map[*object.Section]bool{nil: true}
	var work []*object.Section
	reach := func(s *object.Section) {
		if !reached[s] && v.Output[s] != "" && s.Flags&elf.SHF_ALLOC != 0 {
			reached[s], work = true, append(work, s)
		}
	}
	companions := map[*object.Section][]*object.Section{}
	for _, o := range v.objects {
		for _, s := range o.File.Sections {
			companions[s.Link] = append(companions[s.Link], s)
			companions[s.Group] = append(companions[s.Group], s)
			if v.Kept[s] || s.Name == ".eh_frame" {
				reach(s)
			}
		}
	}
	delete(companions, nil)
	for sym := range v.Open {
		reach(sym.Section)
	}
	for len(work) > 0 {
		s := work[len(work)-1]
		work = work[:len(work)-1]
		for _, other := range slices.Concat(companions[s], companions[s.Group]) {
			reach(other)
		}
		for _, r := range s.Relocs {
			switch target := r.Symbol; {
			case target == nil:
			case s.Name == ".eh_frame" && target.Section != nil && target.Section.Flags&elf.SHF_EXECINSTR != 0:
			case v.Bound[target] != nil:
				reach(v.Bound[target].Section)
			default:
				reach(target.Section)
			}
		}
	}
	for _, o := range v.objects {
		unexplained := map[*object.Section]bool{}
		for _, s := range o.File.Sections {
			if v.program.listed[s] != nil && s.Size() > 0 && !reached[s] && !describesCode().MatchString(s.Name) {
				v.Kept[s], unexplained[s] = true, true
			}
		}
		v.openKept(o, unexplained)
	}
}
