package main

import (
	"context"
	"os"
	"time"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
)

// watchEvery is the time between checks of a watched file. Unlike the system's
// notifications, a check also sees a swapped symlink and a network mount.
const watchEvery = 250 * time.Millisecond

// watchReloads returns a channel that receives on USR2 and, if watch is set, when
// the file at path has changed.
func watchReloads(ctx context.Context, path string, watch bool) <-chan os.Signal {
	reloads := make(chan os.Signal, 1)
	notifyReload(reloads)
	if watch {
		loaded, _ := os.Stat(path) // Reading the file reports any error.
		go watchFile(ctx, path, loaded, reloads)
	}
	return reloads
}

// watchFile sends nil each time that the file differs from loaded and has stayed
// the same for two checks, so that one which is being written is not read in part.
func watchFile(ctx context.Context, path string, loaded os.FileInfo, changes chan<- os.Signal) {
	ticks := time.Tick(watchEvery)
	for previous, unchanged := loaded, 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		current, _ := os.Stat(path)
		if unchanged++; !sameVersion(current, previous) {
			previous, unchanged = current, 0
		}
		if unchanged >= 2 && !sameVersion(current, loaded) {
			loaded = current
			select {
			case changes <- nil:
			default: // A reload is due already.
			}
		}
	}
}

// sameVersion takes nil for a file that is missing.
func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

func (o *scheduleOptions) reloadOn(ctx context.Context, reloads <-chan os.Signal, n *node, web *site) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-reloads:
		}
		if err := o.reload(n, web); err != nil {
			o.log.Error("schedule: reload failed, so the jobs stay as they were", "error", err)
		}
	}
}

func (o *scheduleOptions) reload(n *node, web *site) error {
	file, err := jobsfile.Load(o.path)
	if err != nil {
		return err
	}
	jobs, err := n.apply(file)
	if err != nil {
		return err
	}
	web.declare(n.scheduler)
	o.log.Info("schedule: reloaded", "jobs", jobs)
	changed := file.Settings != o.file.Settings
	if !changed && !o.store.given() {
		url, err := file.URL()
		changed = err == nil && url != o.url
	}
	if changed {
		o.log.Warn("schedule: a change to the store's URL, max_concurrent or shutdown_grace takes effect only after a restart")
	}
	return nil
}
