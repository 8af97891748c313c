package console

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/status"
)

// logEvery is how often progress that is not shown on a terminal gets a line.
const logEvery = 10 * time.Second

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Progress shows how far a list of ids has got: as a bar on a terminal, and
// elsewhere as a line now and then. It is for one goroutine at a time.
type Progress struct {
	w     io.Writer
	total int
	bar   *progressbar.ProgressBar // nil unless there is one to show
	// loggedAt dates the last line, and told names the trouble that was last reported.
	loggedAt time.Time
	told     string
}

// NewProgress starts to follow total ids.
func NewProgress(w io.Writer, total int) *Progress {
	p := &Progress{w: w, total: total, loggedAt: time.Now()}
	if IsTerminal(w) && total > limits.IDsPerRequest {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(w), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetWidth(20), progressbar.OptionClearOnFinish(),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("ids"))
	}
	return p
}

// Sent records how many ids have been accepted so far.
func (p *Progress) Sent(n int) { p.show(n, "accepted") }

// Checked records how many ids have been compared with their source so far.
func (p *Progress) Checked(n int) { p.show(n, "checked") }

func (p *Progress) show(n int, done string) {
	if p.bar != nil {
		_ = p.bar.Set(n) // a bar that cannot be drawn stops nothing
	} else if time.Since(p.loggedAt) >= logEvery {
		p.loggedAt = time.Now()
		fmt.Fprintf(p.w, "%s of %s ids %s\n", Count(n), Count(p.total), done)
	}
}

// Full tells of a queue without room. That is ordinary unless it is stuck.
func (p *Progress) Full(q status.Queue) {
	if q.Stuck != "" && p.isNews(string(q.Stuck)) {
		whyStuck(q, time.Now()).write(p.w, "Waiting for room, but ")
	}
}

// Retrying tells why a request will be repeated.
func (p *Progress) Retrying(err error) {
	if p.isNews("retrying") {
		fmt.Fprintf(p.w, "Waiting to try again: %s\n", Text(err.Error()))
	}
}

// isNews reports whether trouble is worth a line, and if so makes way for one.
func (p *Progress) isNews(trouble string) bool {
	if trouble == p.told && time.Since(p.loggedAt) < logEvery {
		return false
	}
	p.told, p.loggedAt = trouble, time.Now()
	p.End()
	return true
}

// End takes the bar off the screen.
func (p *Progress) End() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
