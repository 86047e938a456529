// Dist builds the command's release archives, and their checksums, in ./dist.
// Run it from the repository's root:
//
//	go run ./scripts/dist [-version v1.2.3] [linux/amd64 ...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
	"time"
)

const (
	command = "./cmd/shedlock"
	out     = "dist"
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

func main() {
	log.SetFlags(0)
	version := flag.String("version", "dev", "the `version` in the archives' names, and that the command reports")
	flag.Parse()
	targets := flag.Args()
	if len(targets) == 0 {
		targets = allTargets
	}
	if err := release(*version, targets); err != nil {
		log.Fatal("dist: ", err)
	}
}

func release(version string, targets []string) error {
	if err := errors.Join(os.RemoveAll(out), os.Mkdir(out, 0o755)); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		goos, goarch, _ := strings.Cut(target, "/")
		files, err := contents(version, goos, goarch)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		extension, pack := "tar.gz", packTar
		if goos == "windows" {
			extension, pack = "zip", packZip
		}
		var archive bytes.Buffer
		name := fmt.Sprintf("shedlock_%s_%s_%s.%s", strings.TrimPrefix(version, "v"), goos, goarch, extension)
		if err := errors.Join(pack(&archive, files), os.WriteFile(filepath.Join(out, name), archive.Bytes(), 0o644)); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)
		log.Print(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// contents builds the command, and returns the files of its archive.
func contents(version, goos, goarch string) (fs.FS, error) {
	goTool := func(args ...string) ([]byte, error) {
		cmd := exec.Command("go", args...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
		return cmd.Output()
	}
	program := filepath.Join(out, "shedlock")
	if goos == "windows" {
		program += ".exe"
	}
	defer os.Remove(program)
	if _, err := goTool("build", "-trimpath", "-ldflags=-s -w -X main.release="+version, "-o", program, command); err != nil {
		return nil, err
	}
	modules, err := goTool("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", command)
	if err != nil {
		return nil, err
	}
	others, err := licenses(strings.Split(strings.TrimSpace(string(modules)), "\n"))
	if err != nil {
		return nil, err
	}
	// With one date and no owner, the same source gives the same archive.
	date := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	files := fstest.MapFS{"THIRD-PARTY-LICENSES": {Data: others, Mode: 0o644, ModTime: date}}
	for path, mode := range map[string]fs.FileMode{program: 0o755, "LICENSE": 0o644, "README.md": 0o644} {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[filepath.Base(path)] = &fstest.MapFile{Data: data, Mode: mode, ModTime: date}
	}
	return files, nil
}

// licenses joins the licenses and notices of modules, each a path and a directory.
func licenses(modules []string) (all []byte, err error) {
	slices.Sort(modules)
	for _, module := range slices.Compact(modules) {
		path, dir, _ := strings.Cut(module, " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := strings.ToUpper(entry.Name())
			if entry.IsDir() || !strings.HasPrefix(name, "LICEN") && !strings.HasPrefix(name, "NOTICE") {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			all = fmt.Appendf(all, "== %s: %s\n\n%s\n", path, entry.Name(), text)
		}
	}
	return all, nil
}

func packTar(to *bytes.Buffer, files fs.FS) error {
	compressed := gzip.NewWriter(to)
	w := tar.NewWriter(compressed)
	return errors.Join(w.AddFS(files), w.Close(), compressed.Close())
}

func packZip(to *bytes.Buffer, files fs.FS) error {
	w := zip.NewWriter(to)
	return errors.Join(w.AddFS(files), w.Close())
}
