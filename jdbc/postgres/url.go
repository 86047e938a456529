package postgres

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

var driverParams = strings.Fields(`application_name connect_timeout dbname default_query_exec_mode host krbspn krbsrvname
	options passfile password port role service servicefile sslcert sslcertmode sslkey sslmode sslnegotiation sslpassword sslrootcert sslsni
	target_session_attrs user`)

// variable matches the name of a server setting, or a rarer one of the driver's.
var variable = regexp.MustCompile(`^[a-z]+([_.][a-z0-9]+)+$`)

func parse(u *url.URL) (*pgx.ConnConfig, sqlurl.Settings, error) {
	u, err := translate(u)
	if err != nil {
		return nil, sqlurl.Settings{}, err
	}
	params := storeurl.Parse(u)
	settings, settingsErr := sqlurl.Take(params)
	secure := params.TLS(false)
	rest, err := sqlurl.Rest(params, variable, driverParams...)
	plain := url.URL{Scheme: "postgres", User: u.User, Path: u.Path}
	if u.Host != "" || !rest.Has("host") && !rest.Has("service") {
		hosts, hostsErr := storeurl.Hosts(u, "5432")
		plain.Host, err = strings.Join(hosts, ","), errors.Join(err, hostsErr)
	}
	if secure != nil {
		if rest.Has("sslmode") {
			err = errors.Join(err, errors.New("give either sslmode or the parameters that start with tls_, which always verify the server"))
		}
		rest.Set("sslmode", "require")
	}
	if err := errors.Join(settingsErr, err); err != nil {
		return nil, settings, err
	}
	plain.RawQuery = strings.ReplaceAll(rest.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(plain.String())
	if err != nil || secure == nil {
		return config, settings, err
	}
	verifying := func(host string) *tls.Config {
		own := secure.Clone()
		own.ServerName = cmp.Or(own.ServerName, host)
		return own
	}
	config.TLSConfig = verifying(config.Host)
	for _, fallback := range config.Fallbacks {
		fallback.TLSConfig = verifying(fallback.Host)
	}
	return config, settings, nil
}
