package pipeline

// whole is the state of the work across functions.
type whole struct{}

// analyze finds what every call reads and writes.
func (r *run) analyze() {
	for _, o := range r.modules {
		o.program.Analyze()
	}
}

// prepareCalls runs once every function has a job, and before any has new code.
func (r *run) prepareCalls() {}
