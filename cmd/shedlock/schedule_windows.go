package main

import "os"

// notifyReload does nothing, as Windows has no USR2.
func notifyReload(chan<- os.Signal) {}
