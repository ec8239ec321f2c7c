package v1beta1

// Judge configures the statistical comparison of the canary with the primary.
type Judge struct {
	// What the verdict may do. Advise, the default, reports it and acts only
	// through the fuse. Enforce promotes and rolls back on it.
	Mode JudgeMode `json:"mode,omitempty"`
	// Where the evidence comes from. Defaults to Prometheus when one answers.
	Source JudgeSource `json:"source,omitempty"`
}

// JudgeMode is what the judge's verdict may do.
//
// +kubebuilder:validation:Enum=Off;Advise;Enforce
type JudgeMode string

// The judge's modes.
const (
	JudgeOff     JudgeMode = "Off"
	JudgeAdvise  JudgeMode = "Advise"
	JudgeEnforce JudgeMode = "Enforce"
)

// JudgeSource is where the judge's evidence comes from.
//
// +kubebuilder:validation:Enum=Prometheus;Scrape
type JudgeSource string

// The judge's sources.
const (
	JudgeSourcePrometheus JudgeSource = "Prometheus"
	JudgeSourceScrape     JudgeSource = "Scrape"
)
