package mongo

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net/url"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock/providers/storeurl"
)

const (
	plainScheme = "mongodb"
	srvScheme   = "mongodb+srv"
)

// The driver silently ignores a parameter that it does not know, a mistyped "tls"
// too. So these lists name the known ones, in lower case.
var (
	driverFlags = strings.Fields(`directconnection enableoverloadretargeting journal loadbalanced retryreads retrywrites
		ssl sslinsecure tls tlsinsecure tlsdisablecertificaterevocationcheck tlsdisableocspendpointcheck`)
	driverValues = strings.Fields(`appname authmechanism authmechanismproperties authsource compressors connect connecttimeoutms
		heartbeatfrequencyms heartbeatintervalms localthresholdms maxadaptiveretries maxconnecting maxidletimems maxpoolsize
		maxstaleness maxstalenessseconds minpoolsize readconcernlevel readpreference readpreferencetags replicaset
		servermonitoringmode serverselectiontimeoutms sockettimeoutms srvmaxhosts srvservicename timeoutms w
		sslcertificateauthorityfile sslclientcertificatekeyfile sslclientcertificatekeypassword tlscafile tlscertificatefile
		tlscertificatekeyfile tlscertificatekeyfilepassword tlsprivatekeyfile zlibcompressionlevel zstdcompressionlevel`)
	// ignored are those of other languages' drivers that have no bearing on locks.
	ignored = strings.Fields(`maxlifetimems safe serverselectiontryonce usenewurlparser useunifiedtopology uuidrepresentation
		waitqueuemultiple waitqueuetimeoutms wtimeout wtimeoutms`)
	// aliases are other drivers' names for parameters of Go's.
	aliases = map[string]string{"ssl_ca_certs": "tlscafile", "tlsallowinvalidcertificates": "tlsinsecure"}
)

// A target is what a URL says.
type target struct {
	// uri is for the driver, and tls, if not nil, is what it cannot say.
	uri                  string
	tls                  *tls.Config
	database, collection string
}

// parseURL finds all that is wrong with a URL without asking DNS.
func parseURL(u *url.URL) (target, error) {
	if _, err := storeurl.Hosts(u, "27017"); err != nil {
		return target{}, err
	}
	if u.Scheme == srvScheme && strings.ContainsAny(u.Host, ",:") {
		return target{}, storeurl.Invalid("a %s URL takes one host name and no port; list hosts with %s://", srvScheme, plainScheme)
	}
	own := storeurl.Parse(u)
	t := target{database: strings.Trim(u.Path, "/"), collection: own.String("collection", defaultCollection), tls: own.TLS(false)}
	rest, err := own.Rest()
	if err != nil {
		return target{}, err
	}
	if t.database == "" || strings.ContainsAny(t.database, `/\. "$`+"\x00") {
		return target{}, storeurl.Invalid("the URL's path must be the name of a database; write %s://HOST/DATABASE, with ?authSource=admin for a user "+
			"of the admin database, and name a collection with ?collection=", u.Scheme)
	}
	params, err := driverParams(rest, t.tls != nil)
	if err != nil {
		return target{}, err
	}
	if u.Scheme == srvScheme && (params.Get("directconnection") == "true" || strings.EqualFold(params.Get("connect"), "direct")) {
		return target{}, storeurl.Invalid("directConnection needs a %s:// URL with one host", plainScheme)
	}
	address := u.Host + "/" + url.QueryEscape(t.database) + "?"
	if u.User != nil {
		address = u.User.String() + "@" + address
	}
	t.uri = u.Scheme + "://" + address + params.Encode()
	return t, validate(u.Scheme, address, params, slices.Sorted(maps.Keys(rest)))
}

func driverName(key string) string {
	name := strings.ToLower(strings.TrimSpace(key))
	return cmp.Or(aliases[name], name)
}

// driverParams returns parameters as the driver spells them. One that is about
// TLS turns it on: the driver would read tlsInsecure=true alone as no TLS at all.
func driverParams(given url.Values, ownTLS bool) (url.Values, error) {
	params, wantsTLS := url.Values{}, false
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name := driverName(key)
		for _, value := range given[key] {
			flag := strings.ToLower(strings.TrimSpace(value))
			switch {
			case slices.Contains(driverFlags, name):
				value = flag
			case slices.Contains(driverValues, name):
			case slices.Contains(ignored, name), name == "tlsallowinvalidhostnames" && flag == "false":
				continue
			case name == "tlsallowinvalidhostnames":
				return nil, storeurl.Invalid("MongoDB's Go driver has no parameter %q; give the name on the server's certificate as tls_server_name", key)
			default:
				return nil, storeurl.Invalid("unknown parameter %q; the known ones are collection, tls_ca, tls_cert, tls_key, tls_server_name "+
					"and those of MongoDB's Go driver, such as replicaSet, authSource and tls", key)
			}
			params.Add(name, value)
			if !strings.HasPrefix(name, "tls") && !strings.HasPrefix(name, "ssl") {
				continue
			}
			if ownTLS && (name != "tls" && name != "ssl" || value != "true") {
				return nil, storeurl.Invalid("parameter %q conflicts with tls_ca, tls_cert, tls_key and tls_server_name; use either the driver's TLS parameters or those", key)
			}
			wantsTLS = wantsTLS || value != "false"
		}
	}
	if wantsTLS && !params.Has("tls") && !params.Has("ssl") {
		params.Set("tls", "true")
	}
	return params, nil
}

// validate has the driver check a URL as a plain one, which takes no DNS. The
// driver does not say which parameter is bad, so each that was typed is left out
// in turn.
func validate(scheme, address string, params url.Values, typed []string) error {
	check := func(without string) error {
		params := maps.Clone(params)
		params.Del(without)
		o := options.Client()
		if scheme == srvScheme {
			srv := storeurl.Parse(&url.URL{RawQuery: params.Encode()})
			o.SetSRVMaxHosts(srv.Int("srvMaxHosts", 0)).SetSRVServiceName(srv.String("srvServiceName", "mongodb"))
			var err error
			if params, err = srv.Rest(); err != nil {
				return err
			}
		}
		return o.ApplyURI(plainScheme + "://" + address + params.Encode()).Validate()
	}
	err := check("")
	if err == nil {
		return nil
	}
	for _, key := range typed {
		if check(driverName(key)) == nil {
			return storeurl.Invalid("parameter %q has a value that MongoDB's driver does not accept here: %w", key, err)
		}
	}
	return storeurl.Invalid("MongoDB's driver does not accept the URL: %w", err)
}
