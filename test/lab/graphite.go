package lab

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/serin-dev/serin/test/lab/install"
)

// graphiteSettings keeps the server to its own directory, and away from any carbon daemon.
const graphiteSettings = `
SECRET_KEY = "lab"
TIME_ZONE = "UTC"
STORAGE_DIR = LOG_DIR = CONF_DIR = WHISPER_DIR = %q
CARBONLINK_HOSTS = []
`

// StartGraphite runs a real graphite-web on loopback until the test ends, and returns its URL.
// It serves the Whisper files in dir. The test is skipped where Debian's package cannot be had.
func StartGraphite(t testing.TB, dir string) string {
	t.Helper()
	err := install.FromDebian(t.Context(), "graphite-manage", "graphite-web")
	if missing, ok := errors.AsType[install.MissingError](err); ok {
		t.Skip(missing)
	}
	Must(t, err)
	Must(t, os.WriteFile(filepath.Join(dir, "lab_settings.py"), fmt.Appendf(nil, graphiteSettings, dir), 0o600))
	ports, err := freePorts(1)
	Must(t, err)
	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	cmd := exec.Command("graphite-manage", "runserver", "--noreload", address)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+dir, "GRAPHITE_SETTINGS_MODULE=lab_settings")
	p, err := startProcess(cmd, filepath.Join(dir, "graphite.log"))
	Must(t, err)
	t.Cleanup(p.kill)
	Must(t, p.await(t.Context(), func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return "http://" + address
}
