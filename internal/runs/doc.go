// Package runs has the run record and its rules, as functions of the record,
// the job's locks and the time. It does no I/O: the executor reads a record,
// applies a rule, and swaps the record if it is still as it was read. A swap
// whose reply is lost makes the executor apply the rule again, so each rule
// gives the same answer when it meets its own write.
//
// The lock alone decides who runs. The record says how runs ended, and four
// rules tie it to the lock:
//
//   - A holder writes its ending before it releases. So a run that is recorded
//     as running, and whose lock has ended, was interrupted. For that to be
//     sound the record is read before the lock, and the conclusion counts only
//     if the record has not changed since.
//   - A holder's owner value carries its tick (see [Mark]). So a holder that
//     dies before its first write still leaves a trace, and a job without
//     retries need not write before its task starts. Java and older versions
//     leave no mark, and their ticks are never taken for interrupted.
//   - A job with retries reads the record before it claims the lock, which
//     saves such a trace before the claim overwrites it, and again under the
//     lock, where it is decided whether an attempt may start.
//   - A pause is written to the record first. A holder meets it when it writes
//     its ending, and keeps its lock for the length of the pause.
package runs
