package linkdriver

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
)

const (
	sectionRetained elf.SectionFlag = 0x200000     // SHF_GNU_RETAIN
	symbolIndirect                  = elf.STT_LOOS // STT_GNU_IFUNC
	secureEntry                     = "__acle_se_"
)

// linkerNames are symbols that a linker or a loader looks for unasked.
var linkerNames = strings.Fields("_start start __start _init _fini __tls_get_addr __aeabi_read_tp _mcount")

// viewer builds the view of a program.
type viewer struct {
	*linkage.View
	session *Session
	program *Program
	objects []*Object
}

func (s *Session) view(p *Program, keep func(string) bool) *linkage.View {
	v := &viewer{session: s, program: p, objects: p.rewritten(), View: &linkage.View{
		Bound: map[*object.Symbol]*object.Symbol{}, Open: map[*object.Symbol]bool{},
		Output: map[*object.Section]string{}, Kept: map[*object.Section]bool{},
		Static: !s.before.hasOutput(".dynamic") && !s.args.has("shared", "Bshareable", "pie", "pic-executable"),
	}}
	v.place()
	v.resolve(keep)
	v.inferUnlisted()
	v.findRoots()
	return v.View
}

// place names the first stretch of an output section after it, and numbers the rest.
func (v *viewer) place() {
	names, stretches := map[place]string{}, map[string]int{}
	for _, entry := range v.session.before.sections {
		if names[entry.place] == "" && entry.size > 0 {
			name := entry.output
			if stretches[entry.output]++; stretches[entry.output] > 1 {
				name = fmt.Sprintf("%s#%d", name, stretches[entry.output])
			}
			names[entry.place], v.program.outputs[name] = name, entry.output
		}
	}
	for _, o := range v.objects {
		for _, s := range o.File.Sections {
			entries := o.placed[s.Name]
			if len(entries) == 0 || s.Flags&elf.SHF_ALLOC == 0 {
				continue
			}
			entry := entries[max(0, slices.IndexFunc(entries, func(e *placed) bool { return e.size > 0 }))]
			if name := names[entry.place]; name != "" {
				v.Output[s], v.program.listed[s] = name, entry
			} else {
				v.Output[s] = entry.output
			}
		}
	}
}

// inferUnlisted adds the live sections that maps leave out: empty ones, those that
// the linker merges into one of its own, and those that are not loaded.
func (v *viewer) inferUnlisted() {
	byName := map[string]string{}
	for _, entry := range v.session.before.sections {
		if other, ok := byName[entry.name]; ok && other != entry.output {
			byName[entry.name] = ""
		} else {
			byName[entry.name] = entry.output
		}
	}
	for number, o := range v.objects {
		referenced, liveGroups := map[*object.Section]bool{}, map[*object.Section]bool{nil: true}
		for _, s := range o.File.Sections {
			if v.Output[s] != "" || s.Link != nil && v.Output[s.Link] != "" {
				liveGroups[s.Group] = true
				for _, r := range s.Relocs {
					if r.Symbol != nil && s.Name != ".eh_frame" {
						referenced[r.Symbol.Section] = true
					}
				}
			}
		}
		for _, sym := range o.File.Symbols {
			referenced[sym.Section] = referenced[sym.Section] || sym.Bind != elf.STB_LOCAL
		}
		for _, s := range o.File.Sections {
			switch {
			case v.Output[s] != "" || !liveGroups[s.Group] || s.Type == elf.SHT_GROUP && !liveGroups[s]:
			case s.Flags&elf.SHF_ALLOC == 0:
				v.Output[s] = s.Name
			case s.Flags&elf.SHF_LINK_ORDER != 0 && v.Output[s.Link] != "" && strings.HasPrefix(s.Name, ".ARM.exidx"):
				v.Output[s] = ".ARM.exidx"
			case referenced[s] && (s.Flags&elf.SHF_MERGE != 0 || s.Size() == 0):
				if v.Output[s] = byName[s.Name]; v.Output[s] == "" {
					v.Output[s] = fmt.Sprintf("%s?%d", s.Name, number) // a place of its own
				}
			}
		}
	}
}

// resolve binds a name only if the map lists it in the very section that defines it,
// which rules out whatever a script, an option or another definition has overridden.
func (v *viewer) resolve(keep func(string) bool) {
	winners, unsure := v.winners(), v.redirected()
	exported := v.exported()
	mentioned := v.mentioned()
	shared := v.session.args.has("shared", "Bshareable")
	for _, o := range v.objects {
		for _, sym := range o.File.Symbols {
			if sym.Bind == elf.STB_LOCAL {
				continue
			}
			if name := unversioned(sym.Name); name != sym.Name || sym.Type == symbolIndirect {
				unsure[name] = true
			} else if entry, ok := strings.CutPrefix(name, secureEntry); ok {
				unsure[name], unsure[entry] = true, true // calls go through a gateway
			}
		}
	}
	for name, winner := range winners {
		preemptible := shared && exported(winner) && elf.ST_VISIBILITY(winner.Other) == elf.STV_DEFAULT
		if unsure[unversioned(name)] || preemptible {
			delete(winners, name)
		}
	}
	for _, o := range v.objects {
		for _, sym := range o.File.Symbols {
			if sym.Bind == elf.STB_LOCAL {
				if sym.Section != nil && sym.Name != "" && (sym.Type == symbolIndirect || sym.Type != elf.STT_SECTION && keep(sym.Name)) {
					v.Open[sym] = true
				}
				continue
			}
			winner := winners[sym.Name]
			if winner != nil {
				v.Bound[sym] = winner
			}
			switch {
			case sym.Section == nil:
			case winner == nil:
				// A name that is not bound may reach any of its definitions.
				if v.Output[sym.Section] != "" || sym.Section.Flags&elf.SHF_MERGE != 0 {
					v.Open[sym] = true
				}
			case winner == sym && (exported(sym) || mentioned(sym.Name) || v.program.outside[sym.Name] || keep(sym.Name)):
				v.Open[sym] = true
			}
		}
	}
}

// winners has the definition that the linker chose for each name, where that is one of ours.
func (v *viewer) winners() map[string]*object.Symbol {
	winners, claims := map[string]*object.Symbol{}, map[string]int{}
	for _, o := range v.objects {
		listed := map[[2]string]bool{}
		for section, entries := range o.placed {
			for _, entry := range entries {
				for _, name := range entry.symbols {
					listed[[2]string{section, name}] = true
				}
			}
		}
		for _, sym := range o.File.Symbols {
			if sym.Bind != elf.STB_LOCAL && sym.Section != nil && listed[[2]string{sym.Section.Name, sym.Name}] {
				winners[sym.Name] = sym
				claims[sym.Name]++
			}
		}
	}
	for name, count := range claims {
		if count > 1 {
			delete(winners, name)
		}
	}
	return winners
}

// redirected has the names whose references may reach a symbol of another name. The
// linkers differ on whether --wrap applies within the defining object.
func (v *viewer) redirected() map[string]bool {
	names := map[string]bool{}
	for _, name := range v.session.args.values("wrap") {
		names[name], names["__wrap_"+name], names["__real_"+name] = true, true, true
	}
	for _, definition := range v.session.args.values("defsym") {
		name, _, _ := strings.Cut(definition, "=")
		names[strings.TrimSpace(name)] = true
	}
	for _, sc := range v.session.sources.scripts {
		for _, name := range sc.assigned() {
			names[name] = true
		}
	}
	return names
}

// mentioned tells the names that an option, a script or the linker itself may use.
func (v *viewer) mentioned() func(name string) bool {
	args := v.session.args
	words := slices.Clone(linkerNames)
	for _, value := range args.values("entry", "undefined", "require-defined", "defsym", "init", "fini", "thumb-entry") {
		words = append(append(words, value), symbolName().FindAllString(value, -1)...)
	}
	for _, sc := range v.session.sources.scripts {
		words = append(words, sc.symbols()...)
	}
	names := map[string]bool{}
	for _, word := range words {
		names[word] = true
	}
	patterns := args.values("undefined-glob", "export-dynamic-symbol")
	return func(name string) bool {
		return names[name] || slices.ContainsFunc(patterns, func(pattern string) bool { return glob(pattern, name) })
	}
}

// exported tells the definitions that other modules can see.
func (v *viewer) exported() func(*object.Symbol) bool {
	visible := func(sym *object.Symbol) bool {
		visibility := elf.ST_VISIBILITY(sym.Other)
		return visibility == elf.STV_DEFAULT || visibility == elf.STV_PROTECTED
	}
	args := v.session.args
	if args.has("gc-keep-exported", "export-dynamic", "E", "out-implib") && !args.has("cmse-implib") {
		return visible
	}
	if v.Static {
		return func(*object.Symbol) bool { return false }
	}
	image, err := elf.Open(v.session.before.image)
	if err != nil {
		return visible
	}
	defer image.Close()
	symbols, err := image.DynamicSymbols()
	if err != nil {
		return visible
	}
	names := map[string]bool{}
	for _, sym := range symbols {
		names[sym.Name] = true
	}
	return func(sym *object.Symbol) bool { return names[sym.Name] }
}
