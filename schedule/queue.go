package schedule

import "container/heap"

// A queue is a heap of jobs with the first to wake on top.
type queue []*job

func (q queue) Len() int           { return len(q) }
func (q queue) Less(a, b int) bool { return q[a].wake.Before(q[b].wake) }

func (q queue) Swap(a, b int) {
	q[a], q[b] = q[b], q[a]
	q[a].index, q[b].index = a, b
}

func (q *queue) Push(x any) {
	j := x.(*job)
	j.index, *q = len(*q), append(*q, j)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	j := (*q)[last]
	(*q)[last], *q, j.index = nil, (*q)[:last], -1
	return j
}

// place puts j where its wake time belongs, whether or not it is queued.
func (q *queue) place(j *job) {
	if j.index < 0 {
		heap.Push(q, j)
	} else {
		heap.Fix(q, j.index)
	}
}

func (q *queue) remove(j *job) {
	if j.index >= 0 {
		heap.Remove(q, j.index)
	}
}
