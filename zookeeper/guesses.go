package zookeeper

import "sync"

// maxGuesses bounds the memory of [guesses] to about 15 MB.
const maxGuesses = 1 << 15

// guesses are the nodes as this provider last wrote them or found them held.
// They save reads and cannot go stale: whatever rests on one goes through a
// transaction that fails unless it is still true.
type guesses struct {
	mu    sync.Mutex
	nodes map[string]*node
}

// take returns the guess for a name, or nil, and forgets it.
func (g *guesses) take(name string, now span) *node {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := g.nodes[name]
	delete(g.nodes, name)
	// A lock whose time is up has most likely been written since.
	if n != nil && n.timed() && n.left(now) == 0 {
		return nil
	}
	return n
}

func (g *guesses) put(name string, n *node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.nodes == nil || len(g.nodes) == maxGuesses {
		g.nodes = make(map[string]*node)
	}
	g.nodes[name] = n
}
