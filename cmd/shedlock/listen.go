package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/otel"
	"github.com/shedlock-go/shedlock/schedule"
	"github.com/shedlock-go/shedlock/schedule/status"
)

const (
	webTimeout     = 30 * time.Second
	webHeaderBytes = 64 << 10
)

// A site is what --listen serves. A nil one serves and measures nothing.
type site struct {
	listener  net.Listener
	registry  *prometheus.Registry
	telemetry *otel.Telemetry
}

// listen binds the address, so that a mistake in it shows before any job runs.
func listen(address string) (*site, error) {
	if address = strings.TrimSpace(address); address == "" {
		return nil, nil
	}
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		address = "127.0.0.1:" + address
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usagef("--listen takes a port or HOST:PORT, such as 9090 or 0.0.0.0:9090, not %q", address)
	}
	w := &site{registry: prometheus.NewRegistry()}
	reader, err := exporter.New(exporter.WithRegisterer(w.registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	if w.telemetry, err = otel.New(metric.NewMeterProvider(metric.WithReader(reader)), nil); err != nil {
		return nil, err
	}
	if w.listener, err = net.Listen("tcp", address); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return w, nil
}

func (w *site) observer() shedlock.Observer {
	if w == nil {
		return nil
	}
	return w.telemetry.ObserveLock
}

func (w *site) serve(s *schedule.Scheduler, exec *shedlock.Executor, log *slog.Logger, showErrors bool) {
	if w == nil {
		return
	}
	s.Observe(w.telemetry.ObserveJob)
	w.declare(s)
	var options []status.Option
	if showErrors {
		options = append(options, status.WithErrors())
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", status.Handler(s, exec, options...))
	mux.Handle("GET /metrics", promhttp.HandlerFor(w.registry, promhttp.HandlerOpts{}))
	// It leaves the store out: a restart fixes no outage, and ends running jobs.
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	server := &http.Server{
		Handler: mux, ReadTimeout: webTimeout, WriteTimeout: webTimeout, MaxHeaderBytes: webHeaderBytes,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	log.Info("schedule: listening", "url", "http://"+w.listener.Addr().String())
	go func() {
		if err := server.Serve(w.listener); !errors.Is(err, net.ErrClosed) {
			log.Error("schedule: no longer listening", "error", err)
		}
	}()
}

// declare starts the counters of the jobs at zero.
func (w *site) declare(s *schedule.Scheduler) {
	if w == nil {
		return
	}
	// The number of series is limited, so the jobs' own names come first.
	var locks []string
	for _, job := range s.Jobs() {
		w.telemetry.Declare(job.Name)
		locks = append(locks, job.Locks...)
	}
	w.telemetry.Declare(locks...)
}

func (w *site) close() {
	if w != nil {
		w.listener.Close()
	}
}
