package load

import (
	"fmt"
	"os"
	"path/filepath"
)

// read returns a file that a command line names. Callers need not be
// authenticated, so only Env.Files is in reach, and no link leads out of it.
func (e Env) read(path string) ([]byte, error) {
	name := path
	if filepath.IsAbs(path) {
		name, _ = filepath.Rel(e.Files, path)
	}
	if e.Files == "" || !filepath.IsLocal(name) {
		return nil, fmt.Errorf("reading %s, outside the load tester's --files directory, is %w", path, ErrNotBuiltIn)
	}
	root, err := os.OpenRoot(e.Files)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(name)
}
