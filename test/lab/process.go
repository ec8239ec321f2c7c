package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/serin-dev/serin/test/lab/install"
)

// process is a child that writes to a log file and cannot outlive this process.
type process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// startProcess starts cmd and appends its output to the file log.
func startProcess(cmd *exec.Cmd, log string) (*process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, dieWithParent()
	p, err := spawn(cmd)
	p.log = log
	return p, err
}

func spawn(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	return p, <-started
}

// urgency is the niceness of the programs that carry a change of routes or endpoints to the
// traffic. On a busy machine they must not fall a drain behind the clients and the controllers.
var urgency = map[string]string{"traefik": "-15", "kube-proxy": "-15", "etcd": "-10", "kube-apiserver": "-10", "kube-controller-manager": "-10"}

// startPinned starts a pinned program in dir, with its log beside it.
func startPinned(ctx context.Context, dir, name string, args ...string) (*process, error) {
	path, err := install.Program(ctx, name)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	if niceness := urgency[name]; niceness != "" && Inside() {
		// Where it may not raise a priority, nice says so and runs the program all the same.
		cmd = exec.Command("nice", append([]string{"-n", niceness, path}, args...)...)
	}
	cmd.Dir = dir
	// Traefik finds its cluster in the environment, and must never find the user's.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(dir, "kubeconfig"), "KUBERNETES_SERVICE_HOST=", "KUBERNETES_SERVICE_PORT=")
	return startProcess(cmd, filepath.Join(dir, name+".log"))
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// await polls ready, and gives up at once if the process ends.
func (p *process) await(ctx context.Context, ready func() error) error {
	return awaitRunning(ctx, []*process{p}, ready)
}

func awaitRunning(ctx context.Context, processes []*process, ready func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return Poll(ctx, 3*time.Minute, func() error {
		if err := allRunning(processes); err != nil {
			cancel()
			return err
		}
		return ready()
	})
}

func allRunning(processes []*process) error {
	for _, p := range processes {
		if p.exited() {
			return fmt.Errorf("%s ended with %s:\n%s", strings.TrimSuffix(filepath.Base(p.log), ".log"), p.cmd.ProcessState, tail(p.log, 20))
		}
	}
	return nil
}

// tail returns the last lines of a file.
func tail(path string, lines int) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	all := strings.SplitAfter(string(text), "\n")
	return strings.Join(all[max(0, len(all)-lines-1):], "")
}

// output runs a command to its end and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}
