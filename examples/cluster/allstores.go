//go:build allstores

package main

import _ "github.com/shedlock-go/shedlock/providers/all"
