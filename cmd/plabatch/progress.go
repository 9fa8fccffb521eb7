package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"plabatch/internal/sched"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress keeps one line of a terminal up to date, until the returned function is called.
func showProgress(to io.Writer, progress *sched.Progress) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		started, ticker := time.Now(), time.NewTicker(100*time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				fmt.Fprint(to, eraseLine+progressLine(progress, time.Since(started)))
			case stopped <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-stopped
		fmt.Fprint(to, eraseLine)
	}
}

func progressLine(p *sched.Progress, elapsed time.Duration) string {
	total := p.TotalRows.Load()
	if total == 0 {
		return fmt.Sprintf("%.1fs  reading", elapsed.Seconds())
	}
	line := fmt.Sprintf("%.1fs  %s done", elapsed.Seconds(), count(p.Models.Load(), "model"))
	if done := p.DoneRows.Load(); done > 0 {
		line += fmt.Sprintf(" (%d%%)", 100*done/total)
	}
	line += "  " + humanize.SIWithDigits(float64(p.Visited.Load())/elapsed.Seconds(), 0, " rows/s")
	if proving := p.InSolver.Load(); proving > 0 {
		line += fmt.Sprintf("  proving %d, round %d", proving, p.Rounds.Load())
	}
	return line
}
