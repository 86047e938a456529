package mysql

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

var driverParams = strings.Fields(`allowAllFiles allowCleartextPasswords allowFallbackToPlaintext allowNativePasswords
	allowOldPasswords charset checkConnLiveness clientFoundRows collation columnsWithAlias compress connectionAttributes
	interpolateParams loc maxAllowedPacket multiStatements parseTime readTimeout rejectReadOnly serverPubKey timeout
	timeTruncate tinyInt1IsBool tls writeTimeout`)

// variable matches the name of a session variable.
var variable = regexp.MustCompile(`^(autocommit|timestamp|[a-z]+(_[a-z0-9]+)+)$`)

func parse(u *url.URL) (*mysql.Config, sqlurl.Settings, error) {
	u, tlsMode, err := translate(u)
	if err != nil {
		return nil, sqlurl.Settings{}, err
	}
	params := storeurl.Parse(u)
	settings, settingsErr := sqlurl.Take(params)
	secure, socket := params.TLS(false), params.String("socket", "")
	rest, restErr := sqlurl.Rest(params, variable, driverParams...)
	network, hosts, hostsErr := "unix", []string{socket}, error(nil)
	if socket == "" {
		network = "tcp"
		hosts, hostsErr = storeurl.Hosts(u, "3306")
	}
	database := strings.Trim(u.Path, "/")
	switch err := errors.Join(settingsErr, restErr, hostsErr); {
	case err != nil:
		return nil, settings, err
	case len(hosts) > 1:
		return nil, settings, errors.New("give one host, a name or proxy that leads to the primary")
	case database == "":
		return nil, settings, fmt.Errorf("the URL names no database; write %s://user:password@%s/DATABASE", u.Scheme, u.Host)
	}
	// The driver does not decode all values, so commas stay as they are.
	config, err := mysql.ParseDSN("/?" + strings.ReplaceAll(rest.Encode(), "%2C", ","))
	if err != nil {
		return nil, settings, err
	}
	config.Net, config.Addr, config.DBName, config.User = network, hosts[0], database, u.User.Username()
	config.Passwd, _ = u.User.Password()
	// ParseDSN tied any TLS settings to its default address.
	config.TLS = secure
	if err := applyTLSMode(config, tlsMode); err != nil {
		return nil, settings, err
	}
	config.Logger = &mysql.NopLogger{}
	if !rest.Has("autocommit") {
		err = config.Apply(mysql.AddParam("autocommit", "1"))
	}
	return config, settings, err
}
