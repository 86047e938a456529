package nats

import (
	"strconv"
	"sync"

	natsgo "github.com/nats-io/nats.go"
)

// An inbox takes the replies to all requests in flight, on one subscription that
// ends when there are none. The client's own Request would need a goroutine for
// each request, and for each subscription that ends, the server searches all the
// requests that it has not answered.
type inbox struct {
	conn *natsgo.Conn

	mu           sync.Mutex
	subscription *natsgo.Subscription
	prefix       string
	sent         uint64
	// users counts the calls of expect that are not done.
	users int
	// open has, by reply subject, the requests that have no reply yet.
	open map[string]*pending
}

// A pending is a request that waits for its reply.
type pending struct {
	reply *natsgo.Msg
	// answered gets the pending once reply is set. It has room for that.
	answered chan<- *pending
}

// expect sets the reply subject of each request, and returns their pendings in the
// same order. The caller must call done with the requests unless there is an error.
func (in *inbox) expect(requests []*natsgo.Msg, answered chan<- *pending) (_ []pending, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.users == 0 {
		in.prefix, in.open = in.conn.NewInbox()+".", make(map[string]*pending, len(requests))
		if in.subscription, err = in.conn.Subscribe(in.prefix+"*", in.deliver); err != nil {
			return nil, err
		}
	}
	in.users++
	pendings := make([]pending, len(requests))
	for i, request := range requests {
		in.sent++
		request.Reply, pendings[i].answered = in.prefix+strconv.FormatUint(in.sent, 36), answered
		in.open[request.Reply] = &pendings[i]
	}
	return pendings, nil
}

// deliver drops a second reply, as from a leader that has just been replaced.
func (in *inbox) deliver(reply *natsgo.Msg) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if p := in.open[reply.Subject]; p != nil {
		delete(in.open, reply.Subject)
		p.reply = reply
		p.answered <- p
	}
}

func (in *inbox) done(requests []*natsgo.Msg) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, request := range requests {
		delete(in.open, request.Reply)
	}
	if in.users--; in.users == 0 {
		_ = in.subscription.Unsubscribe() // It fails only if the subscription is gone.
	}
}
