package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// anyKind is what --check means without a list.
const anyKind = "any"

// checkedKinds is the value of --check: the kinds of finding that fail it.
type checkedKinds []diagnose.Kind

func (c *checkedKinds) Set(list string) error {
	names := lists.Map(diagnose.Kinds(), func(k diagnose.Kind) string { return string(k) })
	for name := range strings.SplitSeq(list, ",") {
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case name == anyKind:
			*c = diagnose.Kinds()
		case slices.Contains(names, name):
			*c = append(*c, diagnose.Kind(name))
		default:
			return fmt.Errorf("%q is no kind of finding: use %s", name, strings.Join(selector.Nearest(name, names, len(names)), ", "))
		}
	}
	return nil
}

func (*checkedKinds) String() string { return "" }

func (*checkedKinds) Type() string { return "KINDS" }

func (c *checkedKinds) fails(findings []diagnose.Finding) bool {
	return slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return slices.Contains(*c, f.Kind) })
}
