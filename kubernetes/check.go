package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Check implements [shedlock.Checker]. It asks the API server which of the verbs
// that the provider uses are allowed.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	return []shedlock.Finding{
		p.client.checkVerbs(ctx, "locking", shedlock.Danger, "get", "create", "update"),
		p.client.checkVerbs(ctx, "list and prune", shedlock.Warning, "list", "delete"),
	}
}

// checkVerbs returns a finding that has the severity if one of the verbs is denied.
func (c *client) checkVerbs(ctx context.Context, check string, severity shedlock.Severity, verbs ...string) shedlock.Finding {
	var denied []string
	for _, verb := range verbs {
		allowed, err := c.allows(ctx, verb)
		if err != nil {
			return shedlock.Finding{
				Check: check, Severity: shedlock.Warning, Detail: "not checked: " + err.Error(),
				Remedy: fmt.Sprintf("Run kubectl auth can-i %s leases --namespace %s as this account.", verb, c.namespace),
			}
		}
		if !allowed {
			denied = append(denied, verb)
		}
	}
	if len(denied) == 0 {
		return storeutil.Healthy(check, "the account may %s leases in namespace %s", strings.Join(verbs, ", "), c.namespace)
	}
	return shedlock.Finding{
		Check: check, Severity: severity,
		Detail: fmt.Sprintf("the account may not %s leases in namespace %s", strings.Join(denied, ", "), c.namespace),
		Remedy: "Add the missing verbs to its Role, for the resource leases in the API group " + coordination.GroupName + ".",
	}
}

// allows sends a SelfSubjectAccessReview, which any account may do and which stores
// nothing. It is plain JSON, so that the types of that API group are not linked.
func (c *client) allows(ctx context.Context, verb string) (bool, error) {
	// %q is JSON for these values, which are ASCII.
	review := fmt.Appendf(nil, `{"spec":{"resourceAttributes":{"group":%q,"resource":"leases","namespace":%q,"verb":%q}}}`,
		coordination.GroupName, c.namespace, verb)
	request := c.api.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(review)
	body, err := c.do(ctx, request).Raw()
	if err != nil {
		return false, err
	}
	var reply struct{ Status struct{ Allowed bool } }
	err = json.Unmarshal(body, &reply)
	return reply.Status.Allowed, err
}
