package pipeline

import "github.com/zrelink/zrelink/object"

// Run leaves f as it is: no pass exists yet.
func Run(*object.File, Config) (Result, error) { return Result{}, nil }

// PassNames lists the passes in the order in which they run.
func PassNames() []string { return nil }
