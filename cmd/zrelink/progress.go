package main

import (
	"io"
	"time"

	"github.com/jedib0t/go-pretty/v6/progress"

	"github.com/zrelink/zrelink/internal/report/render"
)

// showProgress draws a bar while a long rewrite runs, if w is a terminal.
func showProgress(w io.Writer) (update func(done, total int64), finished func()) {
	if !render.IsTerminal(w) {
		return nil, func() {}
	}
	return drawProgress(w, time.After(time.Second/2))
}

// drawProgress starts to draw only when late says so, and removes the bar at the end.
func drawProgress(w io.Writer, late <-chan time.Time) (update func(done, total int64), finished func()) {
	tracker := &progress.Tracker{Message: "zrelink", AutoStopDisabled: true, RemoveOnCompletion: true}
	over, erased := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(erased)
		select {
		case <-over:
			return
		case <-late:
		}
		bar := progress.NewWriter()
		bar.SetOutputWriter(w)
		bar.SetAutoStop(true)
		bar.SetTrackerLength(32)
		bar.SetTrackerPosition(progress.PositionRight)
		bar.SetUpdateFrequency(time.Second / 16)
		style := bar.Style()
		style.Options.Separator, style.Options.PercentFormat = " ", "%3.0f%%"
		style.Options.TimeInProgressPrecision, style.Visibility.Value = time.Second, false
		bar.AppendTracker(tracker)
		bar.Render()
	}()
	update = func(done, total int64) {
		tracker.UpdateTotal(total)
		tracker.SetValue(done)
	}
	return update, func() {
		tracker.MarkAsDone()
		close(over)
		<-erased
	}
}
