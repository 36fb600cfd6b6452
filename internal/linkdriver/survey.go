package linkdriver

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Survey learns from the linker what the link holds. The error may be an [Obstacle] or
// [ErrBrokenLink].
func (s *Session) Survey() error {
	if s.args.onlyAsks() {
		return obstacle("the command only asks the linker about itself")
	}
	if s.args.has("r", "i", "Ur", "relocatable") {
		return obstacle("it is a partial link; optimise the link that uses its output")
	}
	if err := s.sources.unread; err != nil {
		return Obstacle(err.Error())
	}
	if err := s.identify(); err != nil {
		return err
	}
	if err := s.interceptLTO(); err != nil {
		return err
	}
	s.inventory = &inventory{
		containers: map[string]*container{}, inputs: map[string]*input{}, thinMembers: map[string]*container{}, read: s.lto.read,
	}
	if err := s.probe(); err != nil {
		return err
	}
	for _, path := range s.sources.thin {
		if !s.isLLD {
			if err := s.inventory.addThin(path); err != nil {
				return Obstacle(err.Error())
			}
		}
	}
	for _, p := range s.before.sections {
		if p.counts() {
			if _, err := s.inventory.input(p.file); err != nil {
				return obstacle("an input cannot be read: %v", err)
			}
		}
	}
	return s.rehearse()
}

// counts reports whether the entry shows that its file is part of the program.
func (p *placed) counts() bool { return p.size > 0 && !p.synthetic() && !describesOnly(p.name) }

func (s *Session) identify() error {
	var version bytes.Buffer
	args := slices.DeleteFunc(slices.Clone(s.args), func(a argument) bool { return !a.is("fuse-ld", "flavor") })
	if err := s.link(append(args.words(), "--version"), []string{"LC_ALL=C"}, &version, io.Discard); failed(err) {
		return ErrBrokenLink
	} else if err != nil {
		return err
	}
	name, _, _ := strings.Cut(version.String(), "\n")
	if s.isLLD = strings.Contains(name, "LLD "); !s.isLLD && !strings.HasPrefix(name, "GNU ld") {
		return obstacle("the linker is %s; only GNU ld and lld are supported", strings.TrimSpace(name))
	}
	return nil
}

// probe links the inputs as they are.
func (s *Session) probe() error {
	var more []string
	if s.isLLD {
		more = []string{"--trace", "--lto-obj-path=" + string(s.lto) + "/" + savedByLLD}
	}
	err := s.tryUnchanged(more...)
	if err == nil && len(s.before.sections) == 0 && strings.Contains(s.before.messages, "location counter backward") {
		s.loosened = true
		err = s.tryUnchanged(more...)
	}
	if err != nil {
		return err
	}
	if !s.before.usable() {
		return fmt.Errorf("%w: %s", ErrBrokenLink, s.before.complaint())
	}
	compiled, err := s.lto.compiledByLLD()
	if err != nil || len(compiled) == 0 {
		return err
	}
	withBitcode := s.before
	if err := s.replaceBitcode(withBitcode, compiled); err != nil {
		return Obstacle(err.Error())
	}
	if err := s.tryUnchanged(); err != nil {
		return err
	}
	return s.checkReplacement(withBitcode)
}

func (s *Session) tryUnchanged(more ...string) error {
	altered := slices.DeleteFunc(slices.Clone(s.inventory.ordered), func(c *container) bool { return !c.altered })
	o, err := s.stage(altered, nil)
	if err == nil {
		s.before, err = s.try(o, more...)
	}
	return err
}

// members names the archive members that are part of the program.
func (m *linkMap) members() []string {
	var names []string
	for _, p := range m.sections {
		if p.counts() && strings.HasSuffix(p.file, ")") {
			names = append(names, p.file)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m *linkMap) order() []string {
	var sections []string
	for _, p := range m.sections {
		if p.counts() {
			sections = append(sections, p.String())
		}
	}
	return sections
}

// movable lists the containers that the overlay holds.
func (s *Session) movable() []*container {
	used := map[*container]bool{}
	for _, p := range s.before.sections {
		if in := s.inventory.inputs[p.file]; in != nil && in.isObject && p.counts() {
			used[in.in] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(s.inventory.ordered), func(c *container) bool {
		return !c.altered && (!used[c] || c.stays != "")
	})
}

// rehearse finds the containers that cannot be moved to the overlay.
func (s *Session) rehearse() error {
	const attempts = 3
	for range attempts {
		o, err := s.stage(s.movable(), nil)
		if err != nil {
			return err
		}
		t, err := s.try(o)
		if err != nil {
			return err
		}
		if !t.usable() || s.before.ok && !t.ok {
			return obstacle("copies of the inputs do not link: %s", t.complaint())
		}
		if s.pinDisturbed(t) {
			continue
		}
		// The order may differ where a script sorts files by their paths.
		if !slices.Equal(s.before.order(), t.order()) {
			break
		}
		return nil
	}
	return obstacle("the linker places copies of the inputs differently")
}

// pinDisturbed reports whether the trial differs from the first link.
func (s *Session) pinDisturbed(t *trial) (differs bool) {
	pin := func(file, reason string) {
		if in := s.inventory.inputs[file]; in != nil {
			in.in.stays = reason
		}
		differs = true
	}
	movable := s.movable()
	for _, p := range t.sections {
		if in := s.inventory.inputs[p.file]; in != nil && !t.staged[p.file] && slices.Contains(movable, in.in) {
			pin(p.file, "is found by a path that cannot be led to a copy")
		}
	}
	type entry struct {
		file, name string
		place
	}
	balance := map[entry]int{}
	for sign, m := range map[int]*linkMap{1: s.before.linkMap, -1: t.linkMap} {
		for _, p := range m.sections {
			if p.counts() {
				balance[entry{p.file, p.name, p.place}] += sign
			}
		}
	}
	for e, count := range balance {
		if in := s.inventory.inputs[e.file]; count != 0 && (in == nil || in.in.stays == "") {
			pin(e.file, "is placed by a pattern that no copy of it matches alike")
		}
	}
	return differs
}
