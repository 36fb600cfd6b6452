package pipeline

import (
	"github.com/zrelink/zrelink/internal/encode"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// candidate is an encoded result. It starts in the workspace of its attempt, and must be
// either kept or dropped.
type candidate struct {
	recipe
	fn *mir.Func
	// ordered is fn before its jumps and delay slots were made, if code may be shared.
	ordered *mir.Func
	options encode.Options
	code    *encode.Code
	// bytes is what it takes in flash, counting its unwind data by how much that grows.
	bytes int
	// again repeats the run that made it.
	again attempt
}

// keep moves the candidate, if there is one, out of its workspace.
func (c *candidate) keep() *candidate {
	if c == nil || c.fn.Workspace == nil {
		return c
	}
	defer c.fn.Workspace.Release()
	if c.ordered != nil {
		c.ordered = c.ordered.Clone()
	}
	clone := c.fn.Clone()
	c.code.Follow(c.fn, clone)
	c.fn = clone
	return c
}

// drop frees the workspace of a candidate, if there is one, that is no longer wanted.
func (c *candidate) drop() {
	if c != nil && c.fn.Workspace != nil {
		c.fn.Workspace.Release()
	}
}

// takeOrdered returns the function as it was in order, for the caller to change. To need it
// twice is so rare that it is then made again, in place of being copied every time.
func (c *candidate) takeOrdered() (fn *mir.Func) {
	if fn, c.ordered = c.ordered, nil; fn != nil {
		return fn
	}
	again := c.again
	if made, err := again.run(); err == nil {
		return made.keep().ordered
	}
	return nil
}
