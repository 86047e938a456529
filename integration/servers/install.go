package servers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
)

// cacheDir is where binaries are kept. Root's is outside its home, which the
// servers that run as nobody could not enter.
func cacheDir() (string, error) {
	if dir := os.Getenv("SHEDLOCK_TEST_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		return "/var/cache/shedlock-test", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "shedlock-test"), err
}

func openInCache(name string) (*os.File, error) {
	cache, err := cacheDir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(cache, name), os.O_RDWR|os.O_CREATE, 0o644)
}

// lockInCache waits for a lock among all processes, which closing the file ends.
func lockInCache(name string) (*os.File, error) {
	file, err := openInCache(name + ".lock")
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Cached returns the test cache's folder of that name. If it is not complete yet,
// one caller among all processes runs fill on it, empty, while the others wait.
func Cached(name string, fill func(dir string) error) (string, error) {
	lock, err := lockInCache(name)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	dir := strings.TrimSuffix(lock.Name(), ".lock")
	mark := filepath.Join(dir, ".complete")
	if _, err := os.Stat(mark); err == nil {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(mark, nil, 0o644)
}

// installed is Cached for downloads, whose failure makes a store unavailable.
func installed(name string, fill func(dir string) error) (string, error) {
	dir, err := Cached(name, fill)
	if err != nil {
		return "", fmt.Errorf("%w: install %s: %w", ErrUnavailable, name, err)
	}
	return dir, nil
}

// conda installs a conda-forge package, "name=version", and returns its prefix.
func conda(ctx context.Context, spec string) (string, error) {
	return installed(strings.ReplaceAll(spec, "=", "-"), func(dir string) error {
		// One at a time, as they share micromamba's own cache.
		lock, err := lockInCache("micromamba")
		if err != nil {
			return err
		}
		defer lock.Close()
		if err := os.Remove(dir); err != nil {
			return err
		}
		return tool(ctx, "", "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", spec)
	})
}

// Maven runs mvn with its local repository in the test cache. Its failure, as
// that of any download, wraps [ErrUnavailable].
func Maven(args ...string) error {
	// One at a time, as they share the repository.
	lock, err := lockInCache("maven")
	if err != nil {
		return err
	}
	defer lock.Close()
	args = append([]string{"-Dmaven.repo.local=" + strings.TrimSuffix(lock.Name(), ".lock")}, args...)
	if err := tool(context.Background(), "", "mvn", args...); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

var aptInstalls = regexp.MustCompile(`(?m)^Inst (\S+)`)

// debian unpacks a Debian package, and those of its dependencies that the
// machine lacks, and returns the folder that stands for "/". It needs no root.
func debian(ctx context.Context, pkg string) (string, error) {
	return installed(pkg, func(dir string) error {
		plan, err := command{path: "apt-get", args: []string{"--simulate", "--no-install-recommends", "install", pkg}}.output(ctx, dir, "")
		if err != nil {
			return err
		}
		args := []string{"download", pkg}
		for _, m := range aptInstalls.FindAllStringSubmatch(plan, -1) {
			args = append(args, m[1])
		}
		if err := tool(ctx, dir, "apt-get", args...); err != nil {
			return err
		}
		return tool(ctx, dir, "sh", "-ec", `for deb in *.deb; do dpkg -x "$deb" .; rm "$deb"; done`)
	})
}

// debianLibraries is the environment in which a program from debian finds its
// shared libraries.
func debianLibraries(root string) []string {
	usr, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu")
	lib, _ := filepath.Glob(root + "/lib/*-linux-gnu")
	return []string{"LD_LIBRARY_PATH=" + strings.Join(append(usr, lib...), ":")}
}

// goTool builds a Go program at the version that this module requires, and
// returns its path. The go command keeps it in its own cache.
func goTool(ctx context.Context, pkg string) (string, error) {
	lock, err := lockInCache("go-" + filepath.Base(pkg))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	_, source, _, _ := runtime.Caller(0)
	out, err := command{path: "go", args: []string{"tool", "-n", pkg}}.output(ctx, filepath.Dir(source), "")
	if err != nil {
		return "", fmt.Errorf("%w: build %s: %w", ErrUnavailable, pkg, err)
	}
	out = strings.TrimSpace(out)
	return out[strings.LastIndexByte(out, '\n')+1:], nil
}

// seed gives s a copy of a data folder, "data", which create makes only once for
// each recipe. Copying is many times faster than initializing a database.
func (s *Server) seed(ctx context.Context, name, recipe string, create func(dir string) error) error {
	sum := sha256.Sum256([]byte(recipe))
	dir, err := Cached(fmt.Sprintf("%s-data-%x", name, sum[:4]), create)
	if err != nil {
		return err
	}
	return tool(ctx, dir, "cp", "-Rp", "data", s.Dir)
}
