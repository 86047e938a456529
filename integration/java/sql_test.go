package java_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// A table is a database and the type of its two time columns.
type table struct {
	store    *servers.Store
	timeType string
}

var (
	mysqlTimestamp = table{servers.MySQL, "TIMESTAMP(3)"}
	mysqlDatetime  = table{servers.MySQL, "DATETIME(3)"}
	pgTimestamp    = table{servers.Postgres, "timestamp"}
	pgTimestamptz  = table{servers.Postgres, "timestamptz"}
)

// A sqlSetup is one way in which a team has Java ShedLock on SQL.
type sqlSetup struct {
	jvm   jvm
	table table
	// mode is a method of the provider's builder, with its argument after a space.
	mode string
	// driver is the query of the JDBC URL.
	driver string
}

func (s sqlSetup) String() string {
	return strings.Join(strings.Fields(strings.ReplaceAll(fmt.Sprintln(s.table.store.Name, s.table.timeType, s.jvm, s.mode, s.driver), "/", "-")), " ")
}

// open makes a new table, and returns a Java node on it and its URL for Go.
func (s sqlSetup) open(t *testing.T) (javaNode, string) {
	t.Helper()
	s.jvm.process(t) // Without Java, no server is needed.
	u, err := url.Parse(servers.Shared(t, s.table.store).URL)
	must(t, err)
	name := newName()
	password, _ := u.User.Password()
	prefix := map[*servers.Store]string{
		servers.MySQL:    "jdbc:mysql://%s%s?sslMode=DISABLED&allowPublicKeyRetrieval=true&%s",
		servers.Postgres: "jdbc:postgresql://%s%s?%s",
	}[s.table.store]
	java := s.jvm.open(t, "Sql", "url="+fmt.Sprintf(prefix, u.Host, u.Path, s.driver),
		"user="+u.User.Username(), "password="+password, "table="+name, "mode="+s.mode,
		fmt.Sprintf("create=CREATE TABLE %s (name VARCHAR(64) PRIMARY KEY, lock_until %s NOT NULL, locked_at %[2]s NOT NULL, locked_by VARCHAR(255) NOT NULL)",
			name, s.table.timeType))
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&table="+name, "&")
	return java, u.String()
}

// TestSQL tries each of Java's modes with the setting that the manual gives for it.
func TestSQL(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for setup, setting := range map[sqlSetup]string{
		{east, mysqlTimestamp, "", ""}:                              "timezone=Asia/Shanghai",
		{west, mysqlDatetime, "", ""}:                               "timezone=America/Los_Angeles",
		{west, mysqlTimestamp, "usingDbTime", ""}:                   "timezone=UTC",
		{east, mysqlTimestamp, "forceUtcTimeZone", ""}:              "timezone=UTC",
		{east, mysqlTimestamp, "", "serverTimezone=Asia/Tokyo"}:     "timezone=Asia/Shanghai",
		{version6, mysqlTimestamp, "", ""}:                          "timezone=Asia/Shanghai",
		{version6, mysqlTimestamp, "", "serverTimezone=Asia/Tokyo"}: "timezone=Asia/Tokyo",
		{version4, mysqlDatetime, "", "serverTimezone=UTC"}:         "timezone=UTC",
		{version4, mysqlTimestamp, "usingDbTime", ""}:               "timezone=UTC",
		{east, pgTimestamp, "", ""}:                                 "timezone=Asia/Shanghai",
		{west, pgTimestamp, "withTimeZone Asia/Kathmandu", ""}:      "timezone=Asia/Kathmandu",
		{east, pgTimestamp, "usingDbTime", ""}:                      "timezone=UTC",
		{version4, pgTimestamp, "", ""}:                             "timezone=America/Los_Angeles",
		{west, pgTimestamptz, "", ""}:                               "timezone=America/Los_Angeles",
		{version6, pgTimestamptz, "", ""}:                           "timezone=Asia/Shanghai",
		{east, pgTimestamptz, "usingDbTime", ""}:                    "timezone=UTC&session_timezone=Asia/Shanghai",
		{version4, pgTimestamptz, "usingDbTime", ""}:                "timezone=UTC&session_timezone=America/Los_Angeles",
	} {
		tests[setup.String()] = func(t *testing.T) {
			java, url := setup.open(t)
			newFleet(t, java, url+"&"+setting).check(t)
		}
	}
	together(t, tests)
}
