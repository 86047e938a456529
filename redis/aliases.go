package redis

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// renamed has our names for the parameters of other Redis clients.
var renamed = map[string]string{
	"ssl": "tls", "ssl_ca_certs": "tls_ca", "ssl_certfile": "tls_cert", "ssl_keyfile": "tls_key",
	"socket_timeout": "read_timeout", "socket_connect_timeout": "dial_timeout", "max_connections": "pool_size",
}

// ignored has the parameters of other clients that mean nothing here. A
// certificate's host is checked whenever the certificate is.
var ignored = map[string]bool{
	"decode_responses": true, "encoding": true, "health_check_interval": true, "retry_on_timeout": true,
	"socket_keepalive": true, "ssl_check_hostname": true,
}

// translate returns a query in lower case and with our names, for a URL that a
// platform wrote for redis-py or ioredis. It reports whether that implies TLS.
func translate(query url.Values) (ours url.Values, secure bool, err error) {
	ours = url.Values{}
	for name, values := range query {
		name = strings.ToLower(strings.TrimSpace(name))
		for _, value := range values {
			switch {
			case ignored[name]:
			case name == "ssl_cert_reqs":
				switch secure = true; strings.TrimPrefix(strings.ToLower(strings.TrimSpace(value)), "cert_") {
				case "none":
					ours.Add("skip_verify", "true")
				case "optional", "required":
				default:
					return nil, false, fmt.Errorf("parameter %q must be none, optional or required, not %q", name, value)
				}
			case renamed[name] == "":
				ours.Add(name, value)
			default:
				if _, err := strconv.ParseFloat(value, 64); err == nil && strings.HasSuffix(name, "_timeout") {
					value += "s"
				}
				ours.Add(renamed[name], value)
			}
		}
	}
	return ours, secure, nil
}
