// Package status serves a read-only web page about a scheduler: each job's next
// tick, who holds its lock, and this node's recent runs, skips and failures.
//
// The page has no scripts and loads nothing else. It shows no error text, which
// can contain commands and URLs. It does show job and host names and has no
// login, so mount it where only operators can reach it.
package status

import (
	"bytes"
	"context"
	_ "embed"
	"html/template"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

const (
	pageSize = 100
	// readers and readTime bound what one request asks of the store.
	readers  = 8
	readTime = 2 * time.Second
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"stamp": stamp, "rough": rough}).Parse(pageSource))
})

// Handler returns the page for s, whose locks it reads through exec. It can be
// mounted at any path, and lists 100 jobs at a time. The timeline begins with
// this call, so make it before the scheduler runs.
func Handler(s *schedule.Scheduler, exec *shedlock.Executor) http.Handler {
	h := &handler{exec: exec, history: history{scheduler: s, marks: make(map[string][]mark)}}
	s.Observe(h.history.record)
	return h
}

type handler struct {
	exec    *shedlock.Executor
	history history
}

// A page is what the template shows.
type page struct {
	Now  time.Time
	Rows []row
	// Previous and Next are page numbers, or zero.
	Total, Number, Previous, Next int
}

type row struct {
	schedule.Status
	Holders []shedlock.Record
	// Unknown says that the store did not answer for one of the locks.
	Unknown bool
	Marks   []mark
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
		return
	}
	// Anything but a page's number shows the nearest page.
	number, _ := strconv.Atoi(r.URL.Query().Get("page"))
	var body bytes.Buffer
	if err := pageTemplate().Execute(&body, h.page(r.Context(), number)); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	header.Set("Cache-Control", "no-store")
	_, _ = body.WriteTo(w) // The reader has left.
}

func (h *handler) page(ctx context.Context, number int) page {
	jobs := h.history.scheduler.Jobs()
	last := max(1, (len(jobs)+pageSize-1)/pageSize)
	number = min(max(number, 1), last)
	p := page{Now: time.Now(), Total: len(jobs), Number: number, Previous: number - 1, Next: (number + 1) % (last + 1)}
	for _, j := range jobs[(number-1)*pageSize : min(number*pageSize, len(jobs))] {
		p.Rows = append(p.Rows, row{Status: j, Marks: h.history.of(j.Name)})
	}

	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	var reading sync.WaitGroup
	for first := range readers {
		reading.Go(func() {
			for i := first; i < len(p.Rows); i += readers {
				h.findHolders(ctx, &p.Rows[i])
			}
		})
	}
	reading.Wait()
	return p
}

func (h *handler) findHolders(ctx context.Context, r *row) {
	for _, name := range r.Locks {
		record, err := h.exec.Inspect(ctx, name)
		if r.Unknown = err != nil; r.Unknown {
			return
		}
		if record.Held {
			r.Holders = append(r.Holders, record)
		}
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

// rough rounds d to what a reader cares about.
func rough(d time.Duration) time.Duration {
	if d.Abs() < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}
