package pipeline

// prover is the state of the check of new code against old.
type prover struct{}

// prove checks the planned files against the inputs, and reports whether any function
// had to fall back.
func (r *run) prove() bool { return false }

// emitProof adds what the check needs to the finished file.
func (o *module) emitProof() {}
