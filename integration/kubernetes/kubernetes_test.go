// Package kubernetes_test tests the Kubernetes provider on a real API server, with
// the manual's Role.
package kubernetes_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/internal/leases"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/kubernetes"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/providertest"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A fixture is a namespace of its own on the shared server.
type fixture struct {
	calls.T
	server                *servers.Server
	namespace, kubeconfig string
	// config has the Role; admin plays the operator.
	config *rest.Config
	admin  leases.Client
}

func setUp(t *testing.T, verbs ...string) *fixture {
	f := &fixture{T: calls.T{T: t}, server: servers.Shared(t, servers.Kubernetes), namespace: strings.ToLower(rand.Text())}
	servers.Require(t, servers.KubernetesNamespace(f.server, f.namespace, verbs...))
	u, err := url.Parse(f.server.URL)
	f.OK(err)
	f.kubeconfig = u.Query().Get("kubeconfig")
	f.config, err = clientcmd.BuildConfigFromFlags("", f.kubeconfig)
	f.OK(err)
	admin := rest.AnonymousClientConfig(f.config)
	admin.BearerToken = servers.Password
	f.admin, err = leases.New(admin, f.namespace)
	f.OK(err)
	return f
}

// open connects over TLS, unless params name another server.
func (f *fixture) open(t *testing.T, params string) *kubernetes.Provider {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	store, err := providers.Open(ctx, "kubernetes://"+f.namespace+"?kubeconfig="+f.kubeconfig+params)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store.(*kubernetes.Provider)
}

func (f *fixture) provider(config *rest.Config, namespace string) *kubernetes.Provider {
	f.Helper()
	p, err := kubernetes.New(config, namespace)
	f.OK(err)
	f.Cleanup(func() { p.Close() })
	return p
}

func (f *fixture) lease(object string) *coordination.Lease {
	f.Helper()
	l, err := f.admin.Get(f.Context(), object)
	f.OK(err)
	return l
}

func (f *fixture) edit(object string, change func(*coordination.Lease)) {
	f.Helper()
	l := f.lease(object)
	change(l)
	_, err := f.admin.Update(f.Context(), l)
	f.OK(err)
}

func TestConformance(t *testing.T) {
	f := setUp(t, servers.KubernetesVerbs...)
	providertest.Run(t, func(t *testing.T) shedlock.Provider { return f.open(t, "") }, providertest.Options{
		Strict: true,
		OpenThroughLink: func(t *testing.T) (shedlock.Provider, providertest.Link) {
			link := proxy.New(t, f.server.Addr)
			return f.open(t, "&server=http://"+link.Addr()), link
		},
		Delete: func(ctx context.Context, name string) error {
			var all coordination.LeaseList
			err := f.admin.Request(http.MethodGet).Do(ctx).Into(&all)
			for _, l := range all.Items {
				if l.Annotations["shedlock/name"] == name {
					err = errors.Join(err, f.admin.Request(http.MethodDelete).Name(l.Name).Do(ctx).Error())
				}
			}
			return err
		},
	})
}

func TestStandardFields(t *testing.T) {
	f := setUp(t, servers.KubernetesVerbs...)
	p := f.open(t, "")
	f.Release(p, f.Take(p, "report"))
	if l := f.lease("shedlock-report"); l.Spec.HolderIdentity != nil {
		t.Errorf("a free lock has the holder %q", *l.Spec.HolderIdentity)
	}
	grant := f.Take(p, "report")
	spec := f.lease("shedlock-report").Spec
	extra := time.Duration(*spec.LeaseDurationSeconds)*time.Second - calls.Long
	if *spec.HolderIdentity != grant.Owner || *spec.LeaseTransitions != 1 || extra < 0 || extra > time.Minute ||
		time.Since(spec.AcquireTime.Time).Abs() > time.Minute || time.Since(spec.RenewTime.Time).Abs() > time.Minute {
		t.Errorf("the second holder's Lease has %v", &spec)
	}
}

func TestEditsByOthers(t *testing.T) {
	f := setUp(t, servers.KubernetesVerbs...)
	p := f.open(t, "")
	grant := f.Take(p, "report")
	f.edit("shedlock-report", func(l *coordination.Lease) { l.Labels["team"] = "billing" })
	f.OK(p.Extend(f.Context(), shedlock.Extension{Grant: grant, For: 2 * calls.Long}))
	if labels := f.lease("shedlock-report").Labels; labels["team"] != "billing" {
		t.Errorf("a renewal left the labels %v", labels)
	}

	f.Take(p, "other")
	f.edit("shedlock-report", func(l *coordination.Lease) { l.Annotations["shedlock/until"] = "soon" })
	_, err := p.Acquire(f.Context(), calls.Claim("report", calls.Long))
	f.Mentions(err, "shedlock-report is damaged")
	listed := 0
	f.Mentions(p.List(f.Context(), "", func(page []shedlock.Record) error { listed += len(page); return nil }), "shedlock/until")
	if listed != 1 {
		t.Errorf("%d locks were listed beside the damaged one, want 1", listed)
	}

	foreign := &coordination.Lease{}
	foreign.Name = "shedlock-leader"
	_, err = f.admin.Create(f.Context(), foreign)
	f.OK(err)
	_, err = p.Acquire(f.Context(), calls.Claim("leader", calls.Long))
	f.Mentions(err, "another program's")
}

func TestListPages(t *testing.T) {
	f := setUp(t, servers.KubernetesVerbs...)
	p := f.open(t, "")
	storeutil.Parallel(512, 16, func(i int) {
		if _, err := p.Acquire(f.Context(), calls.Claim(fmt.Sprint("job-", i), calls.Long)); err != nil {
			t.Error(err)
		}
	})
	var sizes []int
	f.OK(p.List(f.Context(), "job", func(page []shedlock.Record) error { sizes = append(sizes, len(page)); return nil }))
	if !slices.Equal(sizes, []int{500, 12}) {
		t.Errorf("pages of %v", sizes)
	}
}

// TestEachVerbIsNeededAndNamed shows that the manual's Role is minimal.
func TestEachVerbIsNeededAndNamed(t *testing.T) {
	for i, verb := range servers.KubernetesVerbs {
		t.Run(verb, func(t *testing.T) {
			f := setUp(t, slices.Delete(slices.Clone(servers.KubernetesVerbs), i, i+1)...)
			p, ctx := f.provider(f.config, f.namespace), t.Context()
			claim := calls.Claim("report", calls.Long)
			_, err := p.Acquire(ctx, claim)
			if err == nil {
				err = p.Release(ctx, shedlock.Release{Name: claim.Name, Owner: claim.Owner})
			}
			if err == nil {
				err = p.List(ctx, "", func(page []shedlock.Record) error { _, err := p.Prune(ctx, page); return err })
			}
			f.Mentions(err, fmt.Sprintf("the verb %q on leases in namespace %q is denied", verb, f.namespace))

			faults := slices.DeleteFunc(p.Check(ctx), func(f shedlock.Finding) bool { return f.Severity == shedlock.Healthy })
			if len(faults) != 1 || !strings.Contains(faults[0].Detail, "may not "+verb+" leases") {
				t.Errorf("the checks found %+v", faults)
			}
		})
	}
}

func TestCredentialsAndTrust(t *testing.T) {
	f := setUp(t, servers.KubernetesVerbs...)
	claim := func(config *rest.Config, namespace string) error {
		_, err := f.provider(config, namespace).Acquire(f.Context(), calls.Claim("report", calls.Long))
		return err
	}
	config := rest.AnonymousClientConfig(f.config)
	config.BearerToken = "wrong"
	f.Mentions(claim(config, f.namespace), "does not accept the credentials")
	config.BearerToken = servers.Password
	f.Mentions(claim(config, "absent"), `namespaces "absent" not found`)
	f.Mentions(claim(&rest.Config{Host: config.Host}, f.namespace), "certificate")

	// The current context has a namespace, and the administrator's has none.
	for params, namespace := range map[string]string{"": servers.Database, "&context=admin": "default"} {
		store, err := providers.Open(f.Context(), "kubernetes:?kubeconfig="+f.kubeconfig+params)
		f.OK(err)
		f.Take(store, f.namespace)
		f.OK(store.Close())
		f.Refused(f.provider(config, namespace), f.namespace)
	}
}
