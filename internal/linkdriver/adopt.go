package linkdriver

import (
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
)

// Adopt makes the program's objects, as they now are, the inputs of the link. It
// returns an [Obstacle] if the linker does not treat them as the view said.
func (s *Session) Adopt(p *Program) error {
	replaced := map[*object.Member][]byte{}
	for _, o := range p.rewritten() {
		if folding := s.args.last("icf"); folding != "" && folding != "none" {
			o.showHandlersToFolding()
		}
		o.restoreGlobals()
		data, err := elfout.Object(o.File)
		if err != nil {
			return obstacle("%s: %v", o.Name, err)
		}
		replaced[o.input.members[0]] = data
	}
	staged, err := s.stage(s.movable(), replaced)
	if err != nil {
		return err
	}
	t, err := s.try(staged)
	if err != nil {
		return err
	}
	if !t.usable() || s.before.ok && !t.ok {
		return obstacle("the rewritten inputs do not link: %s", t.complaint())
	}
	if err := s.check(p, t); err != nil {
		return Obstacle(err.Error())
	}
	if s.loosened {
		s.loosened = false
		if staged, err = s.stage(s.movable(), replaced); err != nil {
			return err
		}
	}
	s.final, s.adopted = staged, t
	return nil
}
