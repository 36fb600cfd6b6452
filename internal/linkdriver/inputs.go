package linkdriver

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
)

// container is a file that the linker opens: an object or an archive.
type container struct {
	// path is spelt as the linker first had it.
	path string
	// members has a single entry for an object.
	members   []*object.Member
	isArchive bool
	// stays says why the linker cannot be given another file in its place, if so.
	stays string
	// altered says that members are no longer what the user's file holds.
	altered bool
	// compiled says that lld made it from bitcode, and that its path is only a name.
	compiled bool
}

// input is an object in the link.
type input struct {
	// name is the map's: a path, with a member's name in parentheses.
	name string
	in   *container
	// members has several entries if the name does not tell them apart.
	members []*object.Member
	// isObject tells an object from a shared library, raw data or bitcode.
	isObject bool
	// stays says why it is not rewritten, if it is not.
	stays string
}

// inventory opens inputs by the names that the linker gives them. It reads only the
// headers of an archive's members.
type inventory struct {
	containers map[string]*container
	ordered    []*container
	inputs     map[string]*input
	// thinMembers maps the path of a thin archive's member to that archive.
	thinMembers map[string]*container
	// read gives the contents of a file.
	read func(path string) ([]byte, error)
}

func (v *inventory) container(path string) (*container, error) {
	if c := v.containers[filepath.Clean(path)]; c != nil {
		return c, nil
	}
	data, err := v.read(path)
	if err != nil {
		return nil, err
	}
	c := &container{path: path, members: []*object.Member{{Name: filepath.Base(path), Data: data}}}
	if c.isArchive = object.IsArchive(data); c.isArchive {
		if bytes.HasPrefix(data, []byte(thinMagic)) {
			if data, err = thicken(path, data); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
		archive, err := object.ParseArchive(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		c.members = archive.Members
	}
	v.containers[filepath.Clean(path)], v.ordered = c, append(v.ordered, c)
	return c, nil
}

func (v *inventory) addCompiled(name string, data []byte) {
	c := &container{path: name, members: []*object.Member{{Name: filepath.Base(name), Data: data}}, altered: true, compiled: true}
	v.containers[filepath.Clean(name)], v.ordered = c, append(v.ordered, c)
}

// addThin renames the members of a thin archive to their paths. GNU ld knows them by
// those alone, and script patterns must still match once the archive is a regular one.
func (v *inventory) addThin(path string) error {
	if v.containers[filepath.Clean(path)] != nil {
		return nil
	}
	c, err := v.container(path)
	if err != nil {
		return err
	}
	for _, m := range c.members {
		m.Name = beside(path, m.Name)
		v.thinMembers[m.Name] = c
	}
	return nil
}

func (v *inventory) input(name string) (*input, error) {
	if known := v.inputs[name]; known != nil {
		return known, nil
	}
	in := &input{name: name, in: v.thinMembers[name]}
	member := name
	if in.in == nil {
		var path string
		var err error
		path, member = splitMember(name)
		if in.in, err = v.container(path); err != nil {
			return nil, err
		}
	}
	for _, m := range in.in.members {
		if !in.in.isArchive || m.Name == member {
			in.members, in.isObject = append(in.members, m), in.isObject || isRelocatable(m.Data)
		}
	}
	switch {
	case len(in.members) == 0:
		return nil, fmt.Errorf("%s: the archive has no such member", name)
	case len(in.members) > 1:
		in.stays = "shares its name with another member"
	}
	v.inputs[name] = in
	return in, nil
}

// splitMember takes "path(member)" apart. Either may hold parentheses itself.
func splitMember(name string) (path, member string) {
	if inside, ok := strings.CutSuffix(name, ")"); ok {
		for i, c := range inside {
			if c == '(' && object.IsArchive(readHead(name[:i])) {
				return name[:i], inside[i+1:]
			}
		}
	}
	return name, ""
}

// contents encodes the container with some members replaced. An archive keeps its
// index, so that the same references select the same members.
func (c *container) contents(replaced map[*object.Member][]byte) ([]byte, error) {
	members := slices.Clone(c.members)
	for i, m := range members {
		if data, ok := replaced[m]; ok {
			members[i] = &object.Member{Name: m.Name, Data: data, Definitions: m.Definitions}
		}
	}
	if !c.isArchive {
		return members[0].Data, nil
	}
	return elfout.Archive(&object.Archive{Members: members})
}
