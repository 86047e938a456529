package process

// check has nothing to refuse, as [LookupUser] returns no user on Windows.
func (*User) check() error { return nil }
