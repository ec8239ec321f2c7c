package lab

import (
	"io"
	"os"
	"os/exec"
)

// janitor waits for its input to close, which happens however the lab's process ends. It then
// removes the cgroups of the containers that were still running, their parent if this was a node and
// the last one, and the directory. Dying processes hold these for a moment, hence the retries.
const janitor = `
cat >/dev/null
retry() { for _ in $(seq 100); do "$@" && return; sleep 0.1; done; }
for task in "$1"/containerd/io.containerd.runtime.v2.task/k8s.io/*; do
	for group in /sys/fs/cgroup/k8s.io/"${task##*/}" /sys/fs/cgroup/*/k8s.io/"${task##*/}"; do
		[ ! -d "$group" ] || retry rmdir "$group"
	done
done
[ ! -d "$1/containerd" ] || rmdir /sys/fs/cgroup/k8s.io /sys/fs/cgroup/*/k8s.io
retry rm -rf "$1"
`

// workdir is a temporary directory that is removed even if this process is killed.
type workdir struct {
	path    string
	janitor *exec.Cmd
	alive   io.Closer
}

func newWorkdir() (*workdir, error) {
	path, err := os.MkdirTemp("", "serin-lab-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", janitor, "janitor", path)
	cmd.SysProcAttr = outliveParent()
	alive, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &workdir{path: path, janitor: cmd, alive: alive}, cmd.Start()
}

func (w *workdir) remove() {
	_ = w.alive.Close()
	_ = w.janitor.Wait()
}
