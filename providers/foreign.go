package providers

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// aliases maps the schemes that other frameworks give SQL databases to ours.
// What follows a plus sign is the driver that SQLAlchemy would use.
var aliases = map[string]string{
	"mysql2": "mysql", "trilogy": "mysql", "mysql+pymysql": "mysql", "mysql+mysqldb": "mysql",
	"mysql+mysqlconnector": "mysql", "mysql+aiomysql": "mysql", "mysql+asyncmy": "mysql",
	"mariadb+pymysql": "mysql", "mariadb+mysqldb": "mysql", "mariadb+mariadbconnector": "mysql",
	"pgsql": "postgres", "postgis": "postgres", "postgresql+psycopg": "postgres", "postgresql+psycopg2": "postgres",
	"postgres+psycopg2": "postgres", "postgresql+asyncpg": "postgres", "postgresql+pg8000": "postgres",
}

const sqlForms = "mysql://user:password@host:3306/db, postgres://user:password@host:5432/db or sqlite:PATH"

// currentSchema matches only plain names, so that no password can be taken for one.
var currentSchema = regexp.MustCompile(`(?i)^postgresql:[^?]*\?(?:.*&)?currentSchema=((?:\w|%2C|,)+)(?:&|$)`)

// jdbcAdvice is the error for a JDBC URL, given what follows "jdbc:". It carries
// the schema over: without it, our nodes would not find the table of Java's.
func jdbcAdvice(rest string) error {
	advice := `it is a JDBC URL; leave out "jdbc:" and Java's parameters, as in `
	match := currentSchema.FindStringSubmatch(rest)
	if match == nil {
		return fmt.Errorf("%s%s", advice, sqlForms)
	}
	schemas, _ := url.QueryUnescape(match[1]) // The pattern has no bad escape.
	parameter := "table=" + schemas + ".shedlock"
	if strings.Contains(schemas, ",") {
		parameter = "search_path=" + schemas
	}
	return fmt.Errorf("%spostgres://user:password@host:5432/db?%s, which stands for currentSchema=%s", advice, parameter, schemas)
}
