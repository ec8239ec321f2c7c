package cli

import (
	"bytes"

	"github.com/spf13/cobra"

	"github.com/serin-dev/serin/api/crds"
)

func newCRDsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print every CustomResourceDefinition",
		Example: "  serin crds | kubectl apply --server-side -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			docs, err := crds.All()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(bytes.Join(docs, nil))
			return err
		},
	}
}
