package pipeline

import (
	"cmp"

	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/verify"
)

// Nearly always all is proved, so the check comes once, when the files are complete. If it
// fails, the sharing is undone, as only then can callers be fitted to simpler callees. The
// functions that failed are settled on their own, and code is shared again.

// prover is the state of the check of new code against old.
type prover struct {
	// allowed is what each unit may overwrite once it shares code, which no caller relies on.
	allowed map[*lift.Unit]mir.RegSet
	// checked holds, for each function, the digest of all that an earlier proof rested on.
	checked map[*job]verify.Digest
	// assumed holds the unchanged functions among unchanged neighbours that were not proved.
	assumed map[*job]bool
	// apart holds the functions that were proved only without sharing.
	apart map[*job]bool
}

// checkFailure says that the planned files fail their check, with no function to blame.
type checkFailure struct{ error }

// finish plans the new files until no function has to fall back. choose brings the choices up to date.
func (r *run) finish(choose func()) error {
	r.prover = prover{checked: map[*job]verify.Digest{}, apart: map[*job]bool{}}
	settle := func() {
		if choose(); r.Level.mergesCode() {
			r.allowed = r.link.Allowances()
		}
	}
	for {
		settle()
		if err := r.shareAndPlan(); err != nil || r.NoVerify {
			return err
		}
		v, err := r.prove(nil)
		switch {
		case err != nil || len(v.blamed) == 0:
			return err
		case !r.hasShared:
			v.fallBack()
		default:
			if err := r.settleApart(v, settle); err != nil {
				return err
			}
		}
	}
}

func (r *run) shareAndPlan() error {
	r.share()
	r.findUsedRoutines()
	if err := r.eachModule((*module).relink); err != nil || !r.shareLiterals() {
		return err
	}
	return r.eachModule((*module).relink)
}

// settleApart undoes the sharing, and has the functions that failed fall back until they are
// proved. Where none has to, the sharing was at fault.
func (r *run) settleApart(shared verdict, settle func()) error {
	leaned := map[*job]bool{}
	for j := range shared.blamed {
		leaned[j] = j.leans()
	}
	r.undoSharing()
	for {
		if err := r.eachModule((*module).relink); err != nil {
			return err
		}
		v, err := r.prove(shared.failed)
		if err != nil {
			return err
		}
		if len(v.blamed) == 0 {
			break
		}
		for j := range v.blamed {
			delete(shared.blamed, j)
		}
		v.fallBack()
		settle()
	}
	for j, why := range shared.blamed {
		if leaned[j] {
			r.apart[j], j.unproved = true, cmp.Or(j.unproved, why)
		} else if j.canFallBack() {
			j.fallBack(why)
		}
	}
	return nil
}

func (r *run) undoSharing() {
	for _, j := range r.jobs {
		if j.loan != nil {
			j.choice, j.loan = j.loan.without, nil
		}
		if j.shares {
			j.unshare()
		}
		j.base, j.hosted = nil, nil
	}
	r.sharing = sharing{}
	r.findUsedRoutines()
}
