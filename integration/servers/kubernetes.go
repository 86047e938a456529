package servers

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// KubernetesTLS is kube-apiserver 1.34 over an etcd of its own. Its URL has the
// account [User], with only the Role of the manual, in the namespace [Database].
// The kubeconfig that it names also has the context "admin".
var KubernetesTLS = &Store{Name: "kubernetes-tls", local: func(ctx context.Context, s *Server, args []string) error {
	_, err := startKubernetes(ctx, s, s.Addr, args)
	s.URL += "&server=https://" + s.Addr
	return err
}}

// Kubernetes is [KubernetesTLS] behind a tunnel that takes plain HTTP, as "kubectl
// proxy" does, so that a test's proxy can read the requests. Without its last
// parameter, server, the URL leads straight to the API server.
var Kubernetes = &Store{Name: "kubernetes", local: func(ctx context.Context, s *Server, args []string) error {
	addr, err := FreeAddr()
	if err != nil {
		return err
	}
	cert, err := startKubernetes(ctx, s, addr, args)
	if err != nil {
		return err
	}
	s.URL += "&server=http://" + s.Addr
	if s.front, err = net.Listen("tcp", s.Addr); err == nil {
		go tunnel(s.front, addr, cert.Client)
	}
	return err
}}

// KubernetesVerbs are those of the manual's Role.
var KubernetesVerbs = []string{"get", "list", "create", "update", "delete"}

const kubeconfig = `current-context: locks
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users:
- {name: locks, user: {client-certificate: %q, client-key: %q}}
- {name: admin, user: {token: %q}}
contexts:
- {name: locks, context: {cluster: test, user: locks, namespace: %s}}
- {name: admin, context: {cluster: test, user: admin}}
`

func startKubernetes(ctx context.Context, s *Server, addr string, args []string) (*Certificate, error) {
	prefix, err := conda(ctx, "kubernetes-server=1.34")
	if err != nil {
		return nil, err
	}
	etcd, err := Etcd34.Start(ctx)
	if err != nil {
		return nil, err
	}
	s.Members = []*Server{etcd}
	cert, err := NewCertificate()
	if err != nil {
		return nil, err
	}
	s.URL = "kubernetes://" + Database + "?kubeconfig=" + s.path("kubeconfig")
	s.admin = func(method, path, body string) error { return callKubernetes(cert, method, "https://"+addr+path, body) }
	_, port, _ := net.SplitHostPort(addr)
	err = errors.Join(
		s.write("kubeconfig", fmt.Sprintf(kubeconfig, addr, cert.CAFile, cert.CertFile, cert.KeyFile, Password, Database)),
		s.write("tokens.csv", Password+",admin,admin,system:masters\n"))
	if err != nil {
		return nil, err
	}
	err = s.run(ctx, command{
		path:  prefix + "/bin/kube-apiserver",
		ready: func(string) error { return s.admin(http.MethodGet, "/readyz", "") },
		args: append([]string{
			"--etcd-servers=http://" + etcd.Addr,
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port, "--endpoint-reconciler-type=none",
			"--tls-cert-file=" + cert.CertFile, "--tls-private-key-file=" + cert.KeyFile, "--client-ca-file=" + cert.CAFile,
			"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
			"--service-account-issuer=https://" + addr,
			"--service-account-key-file=" + cert.CertFile, "--service-account-signing-key-file=" + cert.KeyFile,
		}, args...),
	})
	if err != nil {
		return nil, err
	}
	return cert, KubernetesNamespace(s, Database, KubernetesVerbs...)
}

// KubernetesNamespace creates a namespace in which [User] has these verbs on Leases,
// at least one, and no other right. It returns once they are in force.
func KubernetesNamespace(s *Server, name string, verbs ...string) error {
	if s.admin == nil {
		return fmt.Errorf("%w: a local Kubernetes is needed to create a namespace", ErrUnavailable)
	}
	list, err := json.Marshal(verbs)
	if err != nil {
		return err
	}
	rbac := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + name
	err = errors.Join(
		s.admin(http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":%q}}`, name)),
		s.admin(http.MethodPost, rbac+"/roles", fmt.Sprintf(
			`{"metadata":{"name":"shedlock"},"rules":[{"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":%s}]}`, list)),
		s.admin(http.MethodPost, rbac+"/rolebindings", fmt.Sprintf(
			`{"metadata":{"name":"shedlock"},"roleRef":{"kind":"Role","name":"shedlock"},"subjects":[{"kind":"User","name":%q}]}`, User)))
	if err != nil {
		return err
	}
	review := fmt.Sprintf(`{"spec":{"user":%q,"resourceAttributes":{"group":"coordination.k8s.io","resource":"leases","namespace":%q,"verb":%q}}}`,
		User, name, verbs[0])
	for end := time.Now().Add(startLimit); ; time.Sleep(20 * time.Millisecond) {
		if err := s.admin(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review); err == nil || time.Now().After(end) {
			return err
		}
	}
}

// callKubernetes sends JSON as the administrator. A review that denies is an error too.
func callKubernetes(cert *Certificate, method, url, body string) error {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + Password}, "Content-Type": {"application/json"}}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: cert.Client.RootCAs}, DisableKeepAlives: true}
	reply, err := (&http.Client{Transport: transport, Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode >= http.StatusMultipleChoices || strings.Contains(string(text), `"allowed":false`) {
		return fmt.Errorf("%s %s: %s: %s", method, url, reply.Status, text)
	}
	return err
}

// tunnel passes each connection on to addr over TLS, until the listener is closed.
func tunnel(listener net.Listener, addr string, config *tls.Config) {
	for {
		plain, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer plain.Close()
			secure, err := tls.Dial("tcp", addr, config)
			if err != nil {
				return
			}
			// Whichever side ends first, both are closed, and the client sees that.
			go func() {
				_, _ = io.Copy(secure, plain)
				secure.Close()
			}()
			_, _ = io.Copy(plain, secure)
		}()
	}
}
