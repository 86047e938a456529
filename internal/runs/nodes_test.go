package runs

import (
	"math"
	"testing"
)

func TestAListOfNodesFitsItsRecord(t *testing.T) {
	const now = Time(9_000_000_000_000)
	var nodes Nodes
	var self Node
	for i := range uint32(500) {
		self = Node{ID: math.MaxUint32 - i, Jobs: math.MaxUint32, Until: now + 1 + Time(i)}
		nodes = DecodeNodes(nodes.With(self).With(self).Encode(), now)
	}
	if index, count := nodes.Place(self); index != 0 || count != maxNodes || len(nodes.Encode()) > MaxBytes {
		t.Errorf("the latest node is number %d of %d, in %d bytes", index, count, len(nodes.Encode()))
	}
	if expired, damaged := DecodeNodes(nodes.Encode(), self.Until), DecodeNodes(`[{"id":1,"until":`, 0); len(expired)+len(damaged) > 0 {
		t.Errorf("an expired list has %v, and a damaged one %v", expired, damaged)
	}
}
