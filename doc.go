// Package shedlock runs a task on one node of many, under a timed lock in a
// store that the nodes share. Java nodes that use ShedLock can share it too.
//
// An [Executor] does the locking, over a [Provider] for the store. Package
// providers opens one from a URL, and package schedule adds cron.
//
// A lock has a time limit, so that a dead node cannot keep it. A task's context
// is cancelled before that limit, but nothing can stop a task that ignores its
// context, or a process that is paused, from acting late. Where that matters,
// make the resource check [Lock.Token]. A tick runs at most once, not exactly
// once: a node can die after it was granted one.
package shedlock
