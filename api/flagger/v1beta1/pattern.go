package v1beta1

import (
	"fmt"
	"regexp/syntax"
)

// maxPatternSteps bounds the work of matching one character. A few bytes, such
// as (.*x){999}, can stand for thousands of steps.
const maxPatternSteps = 10_000

// CheckPattern checks a user's regular expression without compiling it, which
// can take far more memory than its text suggests.
func CheckPattern(pattern string) error {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return fmt.Errorf("%w: write an RE2 regular expression", err)
	}
	if n := steps(tree); n > maxPatternSteps {
		return fmt.Errorf("the regular expression has %d steps once its repeats are written out: use at most %d", n, maxPatternSteps)
	}
	return nil
}

func steps(tree *syntax.Regexp) int {
	n := 1
	if tree.Op == syntax.OpLiteral {
		n = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		n += steps(sub)
	}
	if tree.Op == syntax.OpRepeat {
		n *= max(tree.Min, tree.Max, 1)
	}
	return n
}
