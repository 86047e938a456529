package servers

import "context"

// SQLite is a file that does not exist yet. It has no address and no process.
var SQLite = &Store{
	Name: "sqlite",
	local: func(_ context.Context, s *Server, _ []string) error {
		s.Addr, s.URL = "", "sqlite:"+s.path("locks.db")
		return nil
	},
}
