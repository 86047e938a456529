package dynamodb

import (
	"hash/maphash"
	"sync/atomic"
)

// A guess is a set of names, of a fixed size, that may forget. What rests on
// one is checked by the store, so a wrong guess costs only round trips.
type guess struct{ hashes [4096]atomic.Uint64 }

var seed = maphash.MakeSeed()

func (g *guess) slot(name string) (*atomic.Uint64, uint64) {
	hash := maphash.String(seed, name)
	return &g.hashes[hash%uint64(len(g.hashes))], hash
}

func (g *guess) has(name string) bool {
	slot, hash := g.slot(name)
	return slot.Load() == hash
}

func (g *guess) set(name string, member bool) {
	if slot, hash := g.slot(name); member {
		slot.Store(hash)
	} else {
		slot.CompareAndSwap(hash, 0)
	}
}
