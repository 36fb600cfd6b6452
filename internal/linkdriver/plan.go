package linkdriver

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/argfile"
	"github.com/zrelink/zrelink/internal/lazy"
)

var (
	linkerName    = lazy.Regexp(`(?i)^(collect2|(.*-)?l?ld(\.\w+)?(-[\d.]+)?)(\.exe)?$`)
	driverSetting = lazy.Regexp(`^[A-Z_]+=`)
)

func isLinker(program string) bool { return linkerName().MatchString(filepath.Base(program)) }

// plan finds the programs that a command would run. A compiler driver prints them
// when given -###, with its specs applied and its libraries and start files added.
func (s *Session) plan(command []string) ([]step, error) {
	if isLinker(command[0]) {
		return []step{{args: command}}, nil
	}
	args, err := s.driverArguments(command)
	if err != nil {
		return nil, err
	}
	// GCC answers these itself, though -### has it list a link.
	for i, arg := range args {
		if (arg == "--version" || arg == "--help") && i > 0 && args[i-1] != "-Xlinker" {
			return nil, noLinker(command[0])
		}
	}
	var listing bytes.Buffer
	if err := s.run(step{args: append(args, "-###")}, io.Discard, &listing); failed(err) {
		return []step{{args: command}}, nil // running it says what is wrong
	} else if err != nil {
		return nil, err
	}
	var steps []step
	var env []string
	for line := range strings.Lines(listing.String()) {
		line = strings.TrimRight(line, "\r\n")
		switch {
		case driverSetting().MatchString(line):
			env = append(env, line)
		case strings.HasPrefix(line, " "):
			if words := argfile.SplitAsTools(line); len(words) > 1 {
				steps = append(steps, step{words, slices.Clone(env)})
			}
		case strings.Contains(line, ": warning: "):
			_, _ = fmt.Fprintln(s.stderr, line) // there is nowhere to report a failure
		case strings.Contains(line, ": error: "):
			return []step{{args: command}}, nil
		}
	}
	if !slices.ContainsFunc(steps, func(st step) bool { return isLinker(st.args[0]) }) {
		return nil, noLinker(command[0])
	}
	return steps, nil
}

func noLinker(driver string) error {
	return fmt.Errorf("%s: the command runs no linker; it must be a link with gcc, g++, clang, ld or ld.lld", driver)
}

// driverArguments prepares a command for -###. Given a response file, GCC would name
// one of its own and delete it, and with -pipe the steps would not stand alone.
func (s *Session) driverArguments(command []string) ([]string, error) {
	args, err := argfile.ExpandAsTools(command)
	if err != nil {
		return nil, err
	}
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "-pipe" })
	if !tooLong(args) {
		return args, nil
	}
	// Runs of objects go to the linker past the driver. The first of each stays, as it
	// may be the value of an option.
	isObject := func(arg string) bool {
		return !strings.HasPrefix(arg, "-") && slices.Contains([]string{".o", ".obj", ".a"}, filepath.Ext(arg))
	}
	var short []string
	for i := 0; i < len(args); {
		end := i + 1
		for end < len(args) && isObject(args[i]) && isObject(args[end]) {
			end++
		}
		short = append(short, args[i])
		if end > i+1 {
			file, err := s.responseFile(args[i+1 : end])
			if err != nil {
				return nil, err
			}
			short = append(short, "-Wl,"+file)
		}
		i = end
	}
	return short, nil
}
