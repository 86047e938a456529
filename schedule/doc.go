// Package schedule runs jobs on cron expressions, at fixed rates and after
// fixed delays, on one node of a cluster at a time.
//
// There is no leader and no service to run. Every node adds the same jobs to a
// [Scheduler], and the store decides which of them runs each tick, or scheduled
// time. By default a tick runs at most once; with [Job.Retries] it is tried again,
// on any node, after an error, a crash or a deploy. One that no node ran is
// reported as [EventMissed]. Each run is recorded in the store, for
// [shedlock.Executor.History].
//
// Ticks follow the store's clock where it has one and it is within
// [shedlock.MaxTickLead] of the node's, so nodes whose clocks differ still
// agree on when a tick is due. A task should read its time from [Tick].
package schedule
