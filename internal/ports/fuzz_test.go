package ports

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// FuzzRef compares the parser with a second statement of the rule.
func FuzzRef(f *testing.F) {
	for _, ref := range []string{"80", "+080", "65536", "4294967376", "-80", "web", "Web", "a--b", "cslport-81", "\u212a8s", strings.Repeat("9", 9000)} {
		f.Add(ref, "web", uint16(80), uint16(8080))
	}
	digits, name := regexp.MustCompile(`^\+?[0-9]+$`), regexp.MustCompile(`^[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*$`)
	f.Fuzz(func(t *testing.T, text, portName string, number, container uint16) {
		isName := name.MatchString(text) && len(text) <= 15 && strings.Trim(text, "-0123456789") != ""
		value, _ := new(big.Int).SetString(text, 10)
		isNumber := digits.MatchString(text) && value.Sign() > 0 && value.BitLen() <= 16
		if err := Ref(text).Validate(); (err == nil) != (isName || isNumber) {
			t.Fatalf("%q: got %v", text, err)
		}
		if number == 0 || container == 0 || portName != "" && len(validation.IsValidPortName(portName)) > 0 {
			return
		}
		pods := &corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: portName, ContainerPort: int32(container)}}}}}
		port := FromServicePort(corev1.ServicePort{Name: "outer", Port: int32(number), TargetPort: intstr.FromInt(int(container))}).On(pods)
		table := Table{Service: "api", Ports: []Port{port}}
		means := isNumber && value.Int64() == int64(number) || isName && (text == portName || portName == "" && text == Unnamed(int32(container)))
		if _, err := table.Resolve(Ref(text)); (err == nil) != means {
			t.Errorf("%q against %s: got %v", text, port, err)
		} else if err != nil && (len(err.Error()) > 1000 || !strings.Contains(err.Error(), port.String())) {
			t.Errorf("the error has %d bytes, and must be short and list the ports: %.300s", len(err.Error()), err)
		}
		if _, err := table.Resolve(Ref(port.WorkloadName)); err != nil {
			t.Errorf("the name that errors offer does not work: %v", err)
		}
	})
}

// FuzzTargetPort checks that a targetPort written as text never becomes another number.
func FuzzTargetPort(f *testing.F) {
	for _, target := range []string{"8080", "web", "", "0", "4294967376", "4294967296"} {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := FromServicePort(corev1.ServicePort{Port: 80, TargetPort: intstr.FromString(text)}).Target
		value, isNumber := new(big.Int).SetString(text, 10)
		switch {
		case text == "":
		case got.Type == intstr.String && got.StrVal != text, got.Type == intstr.Int && (!isNumber || value.Cmp(big.NewInt(int64(got.IntVal))) != 0):
			t.Errorf("%q became %s", text, got.String())
		}
	})
}

// FuzzDiscover checks that any pod's ports make a Service that the API server would take.
func FuzzDiscover(f *testing.F) {
	f.Add("app", "http", "web", "", uint8(80), uint8(81), uint8(82))
	f.Add("a", "tcp-a-0", "", "tcp-a-0", uint8(1), uint8(2), uint8(3))
	f.Add(strings.Repeat("a", 58)+"-bcde", "http", "", "", uint8(1), uint8(2), uint8(3))
	f.Fuzz(func(t *testing.T, container, mainName, first, second string, main, one, two uint8) {
		for _, name := range []string{first, second} {
			if name != "" && len(validation.IsValidPortName(name)) > 0 {
				return
			}
		}
		if len(validation.IsDNS1123Label(container))+len(validation.IsDNS1123Label(mainName)) > 0 || main == 0 || one == 0 || two == 0 {
			return
		}
		pods := &corev1.PodSpec{Containers: []corev1.Container{
			{Name: container, Ports: []corev1.ContainerPort{{Name: first, ContainerPort: int32(one)}, {Name: second, ContainerPort: int32(two)}}},
		}}
		declared := []Port{FromServicePort(corev1.ServicePort{Name: mainName, Port: int32(main)})}
		names, numbers := map[string]bool{}, map[int32]bool{}
		for _, p := range append(declared, Discover(pods, declared)...) {
			if names[p.Name] || numbers[p.Number] || len(validation.IsDNS1123Label(p.Name)) > 0 {
				t.Errorf("port %d, named %q, is invalid or comes twice", p.Number, p.Name)
			}
			names[p.Name], numbers[p.Number] = true, true
		}
		if !slices.Contains(meshSidecars, container) && (!numbers[int32(one)] || !numbers[int32(two)]) {
			t.Errorf("only %v are exposed", numbers)
		}
	})
}
