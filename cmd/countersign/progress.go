package main

import (
	"bytes"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress returns a bar on standard error, which shows only on a terminal. A total of 0 means unknown.
func progress(what string, total int64) *progressbar.ProgressBar {
	if total == 0 {
		total = -1
	}
	return progressbar.NewOptions64(total, progressbar.OptionSetDescription(what), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

// lineCounter and byteCounter move a bar. What they count may outgrow its total, which is no error.
type (
	lineCounter struct{ bar *progressbar.ProgressBar }
	byteCounter lineCounter
)

func (c lineCounter) Write(p []byte) (int, error) {
	_ = c.bar.Add(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

func (c byteCounter) Write(p []byte) (int, error) {
	_ = c.bar.Add(len(p))
	return len(p), nil
}
