package runs

import (
	"cmp"
	"encoding/json"
	"slices"
)

// These run records belong to no lock. All schedulers on a store share them.
const (
	// HandoverRecord changes when a node stops and leaves retries. Nodes that wait
	// on any number of running jobs need read only this one to hear of that.
	HandoverRecord = "shedlock-handover"
	// NodesRecord has the [Nodes].
	NodesRecord = "shedlock-nodes"
)

// Reserved reports whether a job of this name would have one of those as its record.
func Reserved(name string) bool { return name == HandoverRecord || name == NodesRecord }

// maxNodes is how many nodes fit in a record.
const maxNodes = 120

// A Node is a scheduler's entry in the list by which nodes divide their jobs.
// The list only orders claims, so a wrong one costs time and nothing else.
type Node struct {
	ID uint32 `json:"id"`
	// Jobs is a hash of the names of the node's jobs.
	Jobs uint32 `json:"jobs"`
	// Until is when the entry expires.
	Until Time `json:"until"`
}

// Nodes is a list of entries in the order of their IDs.
type Nodes []Node

// DecodeNodes returns the entries of a stored list that have not expired. A
// damaged list has none, and is replaced by the next node that joins.
func DecodeNodes(data string, now Time) Nodes {
	var nodes Nodes
	if json.Unmarshal([]byte(data), &nodes) != nil {
		return nil
	}
	return slices.DeleteFunc(nodes, func(n Node) bool { return n.Until <= now })
}

// Encode returns the list in at most [MaxBytes].
func (nodes Nodes) Encode() string {
	data, _ := json.Marshal(nodes) // It has only numbers.
	return string(data)
}

// With returns the list with self's entry added or replaced. If that is too long,
// the entries that expire first make room.
func (nodes Nodes) With(self Node) Nodes {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.ID == self.ID })
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(b.Until, a.Until) })
	nodes = append(nodes[:min(len(nodes), maxNodes-1)], self)
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

// Place returns how many nodes have the same jobs as self, and which of them it
// is, counted from 0. The index is -1 if self is not in the list.
func (nodes Nodes) Place(self Node) (index, count int) {
	peers := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.Jobs != self.Jobs })
	return slices.IndexFunc(peers, func(n Node) bool { return n.ID == self.ID }), len(peers)
}
