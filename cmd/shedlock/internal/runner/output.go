package runner

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	// maxLine is the most text in one log record. A longer line takes several.
	maxLine = 16 << 10
	// tailBytes is how much of a job's output its hook gets.
	tailBytes = 8 << 10
)

// A lineLogger makes a log record of each line that is written to it.
type lineLogger struct {
	handler slog.Handler
	// line is the start of a line whose end is yet to come.
	line []byte
}

func newLineLogger(log *slog.Logger, stream string, labels []slog.Attr) *lineLogger {
	return &lineLogger{handler: log.Handler().WithAttrs(append(slices.Clip(labels), slog.String("stream", stream)))}
}

func (l *lineLogger) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, complete := bytes.CutSuffix(piece, []byte("\n"))
		l.line = append(l.line, piece...)
		for len(l.line) > maxLine {
			cut := maxLine
			for cut > maxLine-utf8.UTFMax && !utf8.RuneStart(l.line[cut]) {
				cut--
			}
			l.log(l.line[:cut], slog.Bool("partial", true))
			l.line = slices.Delete(l.line, 0, cut)
		}
		if complete {
			l.log(bytes.TrimSuffix(l.line, []byte("\r")))
			l.line = l.line[:0]
		}
	}
	return len(p), nil
}

// flush logs a last line that has no line break.
func (l *lineLogger) flush() {
	if len(l.line) > 0 {
		l.log(l.line)
	}
}

// log bypasses the level, so that a quieter log does not discard a job's output.
func (l *lineLogger) log(text []byte, attrs ...slog.Attr) {
	record := slog.NewRecord(time.Now(), slog.LevelInfo, string(text), 0)
	record.AddAttrs(attrs...)
	_ = l.handler.Handle(context.Background(), record) // There is nowhere to report a failure.
}

// A tail keeps the last tailBytes that were written to it. It is safe for
// concurrent use.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[max(0, len(p)-tailBytes):]...)
	t.kept = slices.Delete(t.kept, 0, max(0, len(t.kept)-tailBytes))
	return len(p), nil
}

// String returns what is kept. A nil tail has kept nothing.
func (t *tail) String() string {
	if t == nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}
