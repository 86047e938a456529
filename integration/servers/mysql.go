package servers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// MySQL is MySQL 8.4. It knows the [Zones].
var MySQL = &Store{Name: "mysql", url: withAccount("mysql", ""), local: startMySQL}

// MariaDB is Debian's MariaDB. It knows the [Zones].
var MariaDB = &Store{Name: "mariadb", url: withAccount("mysql", ""), local: startMariaDB}

// Zones are the named time zones that [MySQL] and [MariaDB] know.
var Zones = []string{"UTC", "Europe/Berlin", "Asia/Tokyo", "Asia/Shanghai", "America/Los_Angeles", "America/New_York"}

const mysqlCollation = "--collation-server=utf8mb4_0900_ai_ci"

// mysqlReady waits for the greeting, which names an authentication plugin.
var mysqlReady = answers("", "_password")

func startMySQL(ctx context.Context, s *Server, args []string) error {
	prefix, err := conda(ctx, "mysql-server=8.4")
	if err != nil {
		return err
	}
	setup, err := mysqlSetup()
	if err != nil {
		return err
	}
	mysqld := prefix + "/bin/mysqld"
	err = s.seed(ctx, "mysql", setup, func(dir string) error {
		script := filepath.Join(dir, "setup.sql")
		if err := os.WriteFile(script, []byte(setup), 0o644); err != nil {
			return err
		}
		return tool(ctx, dir, mysqld, mysqlArgs(dir, "--initialize-insecure", "--init-file="+script, "--innodb-redo-log-capacity=8M", mysqlCollation)...)
	})
	if err != nil {
		return err
	}
	// Without its own identity, a copy could not replicate from another.
	if err := os.Remove(s.path("data/auto.cnf")); err != nil {
		return err
	}
	return s.runMySQL(ctx, command{path: mysqld, args: append([]string{"--mysqlx=0", mysqlCollation}, args...)})
}

func startMariaDB(ctx context.Context, s *Server, args []string) error {
	root, err := debian(ctx, "mariadb-server-core")
	if err != nil {
		return err
	}
	setup, err := mysqlSetup()
	if err != nil {
		return err
	}
	mariadbd, basedir := root+"/usr/sbin/mariadbd", "--basedir="+root+"/usr"
	err = s.seed(ctx, "mariadb", setup, func(dir string) error {
		// mariadb-install-db would do this, but needs the client packages.
		script := "CREATE DATABASE mysql;\nUSE mysql;\n"
		for _, part := range []string{"system_tables", "performance_tables", "system_tables_data"} {
			files, _ := filepath.Glob(root + "/usr/share/m*/m*_" + part + ".sql")
			if len(files) == 0 {
				return fmt.Errorf("the package has no script for %s", part)
			}
			text, err := os.ReadFile(files[0])
			if err != nil {
				return err
			}
			script += string(text)
		}
		if err := os.Mkdir(filepath.Join(dir, "data"), 0o700); err != nil {
			return err
		}
		bootstrap := command{path: mariadbd, env: debianLibraries(root), args: mysqlArgs(dir, basedir, "--bootstrap", "--innodb-log-file-size=8M")}
		_, err := bootstrap.output(ctx, dir, script+"FLUSH PRIVILEGES;\n"+setup)
		return err
	})
	if err != nil {
		return err
	}
	return s.runMySQL(ctx, command{path: mariadbd, env: debianLibraries(root), args: append([]string{basedir}, args...)})
}

func (s *Server) runMySQL(ctx context.Context, c command) error {
	c.args = append(mysqlArgs(s.Dir, "--bind-address=127.0.0.1", "--port="+s.Port(), "--socket=socket",
		"--skip-name-resolve", "--max-connections=1000"), c.args...)
	c.ready = mysqlReady
	return s.run(ctx, c)
}

// mysqlArgs starts the command line of a server whose data is in dir/data.
func mysqlArgs(dir string, more ...string) []string {
	// These builds default to other character sets than the official ones do.
	args := []string{"--no-defaults", "--datadir=" + dir + "/data", "--tmpdir=" + dir, "--character-set-server=utf8mb4"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return append(args, more...)
}

// mysqlSetup is the SQL that makes the account and the database and loads the
// zones, up to 2038, from Go's zone data. It has one statement a line.
func mysqlSetup() (string, error) {
	var sql strings.Builder
	fmt.Fprintf(&sql, "CREATE DATABASE %s CHARACTER SET utf8mb4;\n", Database)
	fmt.Fprintf(&sql, "CREATE USER %s@'%%' IDENTIFIED BY '%s';\n", User, Password)
	fmt.Fprintf(&sql, "GRANT ALL ON *.* TO %s@'%%' WITH GRANT OPTION;\n", User)
	for i, name := range Zones {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return "", err
		}
		id := 10000 + i // clear of the zones that an image loads by itself
		var offsets []int
		var types, transitions []string
		for t := time.Date(2000, 1, 1, 0, 0, 0, 0, zone); !t.IsZero() && t.Year() < 2038; _, t = t.ZoneBounds() {
			abbreviation, offset := t.Zone()
			kind := slices.Index(offsets, offset)
			if kind < 0 {
				kind, offsets = len(offsets), append(offsets, offset)
				types = append(types, fmt.Sprintf("(%d,%d,%d,%t,'%s')", id, kind, offset, t.IsDST(), abbreviation))
			}
			transitions = append(transitions, fmt.Sprintf("(%d,%d,%d)", id, t.Unix(), kind))
		}
		fmt.Fprintf(&sql, "INSERT INTO mysql.time_zone VALUES (%d,'N');\n", id)
		fmt.Fprintf(&sql, "REPLACE INTO mysql.time_zone_name VALUES ('%s',%d);\n", name, id)
		fmt.Fprintf(&sql, "INSERT INTO mysql.time_zone_transition_type VALUES %s;\n", strings.Join(types, ","))
		fmt.Fprintf(&sql, "INSERT INTO mysql.time_zone_transition VALUES %s;\n", strings.Join(transitions, ","))
	}
	return sql.String(), nil
}
