// Package crds holds the generated CustomResourceDefinitions.
package crds

import (
	"embed"
	"fmt"
)

//go:generate go tool controller-gen object crd:allowDangerousTypes=true paths=../... output:crd:dir=.

//go:embed *.yaml
var files embed.FS

// All returns every CRD as a YAML document that starts with "---", ordered by group and name.
func All() ([][]byte, error) {
	entries, err := files.ReadDir(".")
	if err != nil {
		return nil, fmt.Errorf("list the embedded CRDs: %w", err)
	}
	docs := make([][]byte, len(entries))
	for i, e := range entries {
		if docs[i], err = files.ReadFile(e.Name()); err != nil {
			return nil, fmt.Errorf("read an embedded CRD: %w", err)
		}
	}
	return docs, nil
}
