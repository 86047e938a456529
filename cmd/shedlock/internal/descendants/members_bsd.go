//go:build unix && !linux

package descendants

// members finds none without Linux's /proc, which leaves the leader's group.
func (Set) members() []member { return nil }
