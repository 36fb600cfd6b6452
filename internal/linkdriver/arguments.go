package linkdriver

import (
	"slices"
	"strings"
)

// argument is an option of the linker with its value, or an input file.
type argument struct {
	// option is the long name with no dashes, or "" for a file.
	option, value string
	// words is how the command spells it. The last one ends with value.
	words []string
}

type arguments []argument

// shortOptions are the one-letter options that take a value.
var shortOptions = map[string]string{
	"o": "output", "L": "library-path", "l": "library", "T": "script", "e": "entry", "u": "undefined",
	"R": "just-symbols", "b": "format", "y": "trace-symbol", "h": "soname", "m": "emulation", "z": "keyword", "G": "gpsize",
}

// valueOptions are the long options whose value may be the next word, as far as that
// value matters here or could be taken for an input.
var valueOptions = strings.Fields(`output library-path library script default-script dT entry undefined
	undefined-glob require-defined export-dynamic-symbol just-symbols format trace-symbol soname wrap defsym init fini
	Map dependency-file out-implib in-implib why-extract print-archive-stats reproduce plugin plugin-opt
	version-script dynamic-list retain-symbols-file symbol-ordering-file dynamic-linker rpath rpath-link sysroot
	section-start Ttext Tdata Tbss Ttext-segment Trodata-segment thinlto-cache-dir icf flavor`)

// plainOptions begin as a short option with its value attached would.
var plainOptions = strings.Fields(`export-dynamic emit-relocs eh-frame-hdr end-group end-lib unique omagic oformat hash-style build-id help`)

func parseArguments(words []string) arguments {
	var args arguments
	for len(words) > 0 {
		arg, needsValue := parseWord(words[0])
		arg.words = words[:1:1]
		if needsValue && len(words) > 1 {
			arg.value, arg.words = words[1], words[:2:2]
		}
		args, words = append(args, arg), words[len(arg.words):]
	}
	return args
}

func parseWord(word string) (arg argument, needsValue bool) {
	text, isOption := strings.CutPrefix(word, "-")
	if !isOption || text == "" {
		return argument{value: word}, false
	}
	text, twoDashes := strings.CutPrefix(text, "-")
	name, value, hasValue := strings.Cut(text, "=")
	if twoDashes {
		name = unabbreviated(name)
	}
	if slices.Contains(valueOptions, name) {
		return argument{option: name, value: value}, !hasValue
	}
	if !twoDashes && !slices.Contains(plainOptions, name) {
		if long, ok := shortOptions[text[:1]]; ok {
			return argument{option: long, value: text[1:]}, len(text) == 1
		}
	}
	return argument{option: "-" + name, value: value}, false
}

// unabbreviated completes a name as GNU ld does, for the options that change what a
// symbol means.
func unabbreviated(name string) string {
	const shortest = 2
	for _, full := range []string{"wrap", "defsym", "undefined", "entry", "script", "require-defined", "gc-sections"} {
		if len(name) >= shortest && strings.HasPrefix(full, name) {
			return full
		}
	}
	return name
}

func (a argument) is(options ...string) bool {
	return slices.Contains(options, strings.TrimPrefix(a.option, "-"))
}

// with is the argument with another value.
func (a argument) with(value string) argument {
	words := slices.Clone(a.words)
	last := &words[len(words)-1]
	*last = strings.TrimSuffix(*last, a.value) + value
	return argument{a.option, value, words}
}

func (args arguments) values(options ...string) []string {
	var values []string
	for _, a := range args {
		if a.is(options...) {
			values = append(values, a.value)
		}
	}
	return values
}

func (args arguments) has(options ...string) bool { return len(args.values(options...)) > 0 }

// last is the value of an option that the linker goes by, or "".
func (args arguments) last(option string) string {
	if values := args.values(option); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (args arguments) without(options ...string) arguments {
	return slices.DeleteFunc(slices.Clone(args), func(a argument) bool { return a.is(options...) })
}

func (args arguments) words() []string {
	var words []string
	for _, a := range args {
		words = append(words, a.words...)
	}
	return words
}

// inSysroot spells out the "=" or "$SYSROOT" that may start a path.
func (args arguments) inSysroot(path string) string {
	for _, prefix := range []string{"=", "$SYSROOT"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			return args.last("sysroot") + rest
		}
	}
	return path
}

// onlyAsks reports whether the linker would print something about itself and link nothing.
func (args arguments) onlyAsks() bool {
	hasInputs := args.has("", "library", "script")
	return args.has("version", "help", "target-help", "print-sysroot") || !hasInputs && args.has("v", "V", "verbose", "print-output-format")
}

// collectsGarbage reports whether the user lets unreferenced sections go.
func (args arguments) collectsGarbage() bool {
	for _, a := range slices.Backward(args) {
		if a.is("gc-sections", "no-gc-sections") {
			return a.is("gc-sections")
		}
	}
	return false
}
