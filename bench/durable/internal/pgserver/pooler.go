package pgserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Pooler is a running PgBouncer in transaction mode.
type Pooler struct{ daemon }

// poolerConfig takes turns among the server's sessions, so that a client that relies on keeping its own fails soon.
const poolerConfig = `[databases]
* = host=%s port=5432 user=postgres
[pgbouncer]
unix_socket_dir = %s
listen_port = 5432
auth_type = any
pool_mode = transaction
server_round_robin = 1
server_idle_timeout = 2
max_client_conn = 1000
`

// StartPooler starts PgBouncer in front of each of the server's databases.
func (s *Server) StartPooler() (*Pooler, error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // Debian's, which only root has in its path
	}
	if err != nil {
		return nil, fmt.Errorf("PgBouncer is %w", ErrUnavailable)
	}
	p := new(Pooler)
	if err := p.makeFolder(); err != nil {
		return nil, err
	}
	err = os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), fmt.Appendf(nil, poolerConfig, s.dir, p.dir), 0o644)
	if err == nil {
		err = p.launch("KILL", program, "pgbouncer.ini")
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}
