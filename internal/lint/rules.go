package lint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/serin-dev/serin/api/crds"
	"github.com/serin-dev/serin/internal/manifest"
)

// structures has the schema of each of Serin's kinds, by "group/version kind".
var structures = sync.OnceValues(func() (map[string]*schema.Structural, error) {
	documents, err := crds.All()
	if err != nil {
		return nil, err
	}
	all := map[string]*schema.Structural{}
	for _, data := range documents {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(data, &crd); err != nil {
			return nil, err
		}
		for _, version := range crd.Spec.Versions {
			var props apiextensions.JSONSchemaProps
			if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &props, nil); err != nil {
				return nil, err
			}
			if all[fmt.Sprintf("%s/%s %s", crd.Spec.Group, version.Name, crd.Spec.Names.Kind)], err = schema.NewStructural(&props); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
})

// checkRules runs a schema's CEL rules with the API server's own code.
func checkRules(ctx context.Context, object manifest.Object) error {
	all, err := structures()
	if err != nil {
		return err
	}
	structure := all[object.APIVersion+" "+object.Kind]
	if structure == nil {
		return object.Errorf("apiVersion", "there is no kind %s in %s; the kinds are %s",
			object.Kind, object.APIVersion, strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	}
	var fields map[string]any
	if err := object.Decode(&fields); err != nil {
		return err
	}
	delete(fields, "status")
	defaulting.PruneNonNullableNullsWithoutDefaults(fields, structure)
	defaulting.Default(fields, structure)
	faults, _ := cel.NewValidator(structure, true, celconfig.PerCallLimit).Validate(ctx, nil, structure, fields, nil, celconfig.RuntimeCELCostBudget)
	for _, fault := range faults {
		err = errors.Join(err, object.Errorf(fault.Field, "%s: %s", fault.Field, fault.Detail))
	}
	return err
}
