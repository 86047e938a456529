// Package status serves a read-only web page about a scheduler: each job's next
// tick, who holds its lock, any pause, and its latest runs on all nodes.
//
// The page has no scripts and loads nothing else. Unless [WithErrors] is given it
// shows no error text, which can contain commands and URLs. It does show job and
// host names and the reasons for pauses, and has no login, so mount it where only
// operators can reach it.
package status

import (
	"bytes"
	"context"
	_ "embed"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

const (
	// pageSize and readTime bound what one request asks of the store.
	pageSize = 100
	readTime = 2 * time.Second
	// unlimited is the time left above which a lock counts as having no end.
	unlimited = 50 * 365 * 24 * time.Hour
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"stamp": stamp, "rough": rough, "left": left, "node": node}).Parse(pageSource))
})

// An Option configures a [Handler].
type Option func(*handler)

// WithErrors shows the recorded error text of each run; see [shedlock.Run].
func WithErrors() Option { return func(h *handler) { h.showErrors = true } }

// Handler returns the page for s, whose locks and runs it reads through exec. It
// can be mounted at any path, and lists 100 jobs at a time. This node's own
// events, such as skips, are kept from this call on, so make it before the
// scheduler runs.
func Handler(s *schedule.Scheduler, exec *shedlock.Executor, options ...Option) http.Handler {
	h := &handler{scheduler: s, exec: exec, events: eventLog{scheduler: s, byJob: make(map[string][]event)}}
	for _, option := range options {
		option(h)
	}
	s.Observe(h.events.add)
	return h
}

type handler struct {
	scheduler  *schedule.Scheduler
	exec       *shedlock.Executor
	events     eventLog
	showErrors bool
	// selecting lets one request at a time copy the list of all jobs.
	selecting sync.Mutex
}

// A page is what the template shows.
type page struct {
	Now  time.Time
	Jobs []*job
	// Name is set on the page of one job, and Search on a list that was filtered.
	Name, Search string
	ShowErrors   bool
	// Total counts the jobs that match. Previous and Next are page numbers, or zero.
	Total, Number, Previous, Next int
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
		return
	}
	p := h.selectJobs(r.URL.Query())
	if p.Name != "" && p.Total == 0 {
		http.Error(w, "This node has no such job.", http.StatusNotFound)
		return
	}
	h.read(r.Context(), p.Jobs)
	var body bytes.Buffer
	if err := pageTemplate().Execute(&body, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	header.Set("Cache-Control", "no-store")
	_, _ = body.WriteTo(w) // The reader has left.
}

// selectJobs returns the page that query asks for, with what this node knows of its jobs.
func (h *handler) selectJobs(query url.Values) page {
	h.selecting.Lock()
	defer h.selecting.Unlock()
	p := page{Now: time.Now(), Name: query.Get("job"), Search: strings.TrimSpace(query.Get("search")), ShowErrors: h.showErrors}
	search := strings.ToLower(p.Search)
	jobs := slices.DeleteFunc(h.scheduler.Jobs(), func(j schedule.Status) bool {
		return p.Name != "" && j.Name != p.Name || !strings.Contains(strings.ToLower(j.Name), search)
	})
	// Anything but a page's number shows the nearest page.
	number, _ := strconv.Atoi(query.Get("page"))
	last := max(1, (len(jobs)+pageSize-1)/pageSize)
	number = min(max(number, 1), last)
	p.Total, p.Number, p.Previous, p.Next = len(jobs), number, number-1, (number+1)%(last+1)
	for _, j := range jobs[(number-1)*pageSize : min(number*pageSize, len(jobs))] {
		p.Jobs = append(p.Jobs, &job{Status: j, Events: h.events.of(j.Name)})
	}
	return p
}

// read asks about all the jobs at once, so that the executor batches the calls.
func (h *handler) read(ctx context.Context, jobs []*job) {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	var reading sync.WaitGroup
	for _, j := range jobs {
		reading.Go(func() { j.read(ctx, h.exec) })
	}
	reading.Wait()
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

// rough rounds d to what a reader cares about.
func rough(d time.Duration) time.Duration {
	if d.Abs() < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}

// left describes [shedlock.Record.Left].
func left(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d > unlimited:
		return "until unlocked"
	}
	return rough(d).String() + " left"
}
