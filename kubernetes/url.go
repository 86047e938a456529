package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

const (
	// probe is the lock that is read to see that Leases can be.
	probe = "shedlock-probe"
	// podAccount is the folder in which a pod finds its service account.
	podAccount = "/var/run/secrets/kubernetes.io/serviceaccount"
)

func init() {
	providers.Register("kubernetes", func(ctx context.Context, u *url.URL) (providers.Store, error) {
		return open(ctx, u, podAccount)
	})
}

func open(ctx context.Context, u *url.URL, account string) (providers.Store, error) {
	config, namespace, err := parseURL(u, account)
	if err != nil {
		return nil, err
	}
	p, err := New(config, namespace)
	if err != nil {
		return nil, err
	}
	if _, err := p.Inspect(ctx, probe); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// parseURL never falls back on kubectl's current context: that changes as its user
// works, and would give a node locks of its own in another cluster.
func parseURL(u *url.URL, account string) (config *rest.Config, namespace string, err error) {
	if u.Opaque != "" || u.User != nil || strings.ContainsAny(u.Host, ".:,") || strings.Trim(u.Path, "/") != "" {
		return nil, "", storeurl.Invalid("write kubernetes: in a pod, or kubernetes://NAMESPACE?kubeconfig=PATH&context=NAME; an address goes in server=")
	}
	params := storeurl.Parse(u)
	file, contextName, server := params.String("kubeconfig", ""), params.String("context", ""), params.String("server", "")
	if err := params.Done(); err != nil {
		return nil, "", err
	}
	if s, err := url.Parse(server); server != "" && (err != nil || s.Scheme != "http" && s.Scheme != "https" || s.Hostname() == "" || s.User != nil) {
		return nil, "", storeurl.Invalid(`parameter "server" must be a URL without a user, such as http://127.0.0.1:8001`)
	}
	switch {
	case file != "" || contextName != "":
		config, namespace, err = fromKubeconfig(file, contextName, server)
	case server == "":
		config, namespace, err = fromPod(account)
	case u.Host == "":
		err = storeurl.Invalid("with server= alone, name the namespace: kubernetes://NAMESPACE?server=URL")
	default:
		config = &rest.Config{Host: server}
	}
	return config, cmp.Or(strings.ToLower(u.Host), namespace), err
}

// fromKubeconfig reads file or, if that is empty, the files that kubectl reads.
func fromKubeconfig(file, contextName, server string) (*rest.Config, string, error) {
	files := clientcmd.NewDefaultClientConfigLoadingRules()
	// A migration would copy files in the user's home.
	files.ExplicitPath, files.MigrationRules = file, nil
	loaded, err := files.Load()
	if err != nil {
		return nil, "", storeurl.Invalid("read the kubeconfig: %w", err)
	}
	var overrides clientcmd.ConfigOverrides
	overrides.ClusterInfo.Server = server
	// Unlike the deferred loader, this one does not fall back on the pod's account.
	chosen := clientcmd.NewNonInteractiveClientConfig(*loaded, contextName, &overrides, files)
	config, err := chosen.ClientConfig()
	if err != nil {
		return nil, "", storeurl.Invalid("use the kubeconfig: %w", err)
	}
	namespace, _, err := chosen.Namespace()
	return config, namespace, err
}

// fromPod is [rest.InClusterConfig] with the pod's namespace. client-go reads the
// token again as the kubelet renews it.
func fromPod(account string) (*rest.Config, string, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, "", storeurl.Invalid("this is no pod, as KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set; add ?context=NAME or ?kubeconfig=PATH")
	}
	namespace, err := os.ReadFile(filepath.Join(account, "namespace"))
	if err != nil {
		return nil, "", storeurl.Invalid("the pod has no service account; set automountServiceAccountToken: true: %w", err)
	}
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(host, port),
		BearerTokenFile: filepath.Join(account, "token"),
		CAFile:          filepath.Join(account, "ca.crt"),
	}, strings.TrimSpace(string(namespace)), nil
}
