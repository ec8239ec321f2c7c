package routing

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/serin-dev/serin/internal/release"
)

// ReportOf reads a proxy's verdict from one of a route's conditions.
func ReportOf(route *unstructured.Unstructured, conditionType string) (release.Acceptance, string) {
	name := route.GetKind() + " " + route.GetName()
	for _, condition := range Items(route.Object, "status", "conditions") {
		generation, dated := Number(condition, "observedGeneration")
		switch status := Text(condition, "status"); {
		case Text(condition, "type") != conditionType:
		case dated && generation < route.GetGeneration(), status == "Unknown":
			return release.Pending, fmt.Sprintf("%s is not yet %s", name, conditionType)
		case status == "False":
			return release.Rejected, fmt.Sprintf("%s is not %s: %s: %s", name, conditionType, Text(condition, "reason"), Text(condition, "message"))
		case dated:
			return release.Accepted, ""
		}
	}
	return release.Unreported, ""
}
