package runner

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"
)

func TestLinesAreTheSameHoweverTheyAreWritten(t *testing.T) {
	long := "x" + strings.Repeat("é", maxLine)
	text := "one\r\n\n" + long + "\nlast"
	for _, size := range []int{1, 7, maxLine, len(text)} {
		var log bytes.Buffer
		l := newLineLogger(slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})), "stdout", nil)
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = l.Write(chunk)
		}
		l.flush()
		var got string
		for line := range bytes.Lines(log.Bytes()) {
			var record struct {
				Msg     string
				Partial bool
			}
			if err := json.Unmarshal(line, &record); err != nil || len(record.Msg) > maxLine {
				t.Fatalf("a record of %d bytes: %v", len(record.Msg), err)
			}
			if got += record.Msg; !record.Partial {
				got += "|"
			}
		}
		if got != "one||"+long+"|last|" {
			t.Errorf("in writes of %d bytes, got %.40q", size, got)
		}
	}
}

func TestTailKeepsTheEnd(t *testing.T) {
	text := strings.Repeat("0123456789", tailBytes)
	for _, size := range []int{99, tailBytes, len(text)} {
		var kept tail
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = kept.Write(chunk)
		}
		if kept.String() != text[len(text)-tailBytes:] || cap(kept.kept) > 4*tailBytes {
			t.Errorf("in writes of %d bytes, kept %d in room for %d", size, len(kept.kept), cap(kept.kept))
		}
	}
}
