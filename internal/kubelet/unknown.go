package kubelet

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// unknownName is an error, unless the name could be newer than the tables.
func (t Target) unknownName(id string, e Entry, cause, fix string) diag.Problem {
	if t.Version > Newest {
		return diag.Newf(diag.Warning, id, e.Place, "%s in kubelet %v, the newest that nodeboot knows", cause, Newest).
			Fixf("%s It is passed to kubelet %v unchecked.", fix, t.Version)
	}
	return diag.Newf(diag.Invalid, id, e.Place, "%s", cause).Fixf("%s", fix)
}

func (t Target) unknown(e Entry) diag.Problem {
	if !e.flagOnly() {
		return t.unknownName("unknown-field", e, e.name()+": unknown field", fieldAdvice(e.Key))
	}
	name := strings.TrimPrefix(e.Key, "--")
	if key, ok := fieldSpelt(name); ok {
		return t.unknownName("unknown-flag", e, e.Key+" is a configuration field and not a flag",
			"Remove it here, and set "+configPrefix+key+" in nodeboot's configuration.")
	}
	var names []string
	for _, flag := range flags {
		names = append(names, flag.Name)
	}
	return t.unknownName("unknown-flag", e, e.Key+": unknown flag",
		didYouMean("--", name, append(names, fieldKeys()...))+"`kubelet --help` lists the flags.")
}

func fieldAdvice(key string) string {
	path, _ := locate(key)
	name, parent := path[len(path)-1], configShape()
	for _, step := range path[:len(path)-1] {
		parent = parent.child(step)
	}
	if flag, ok := flagSpelt(key); ok {
		if flag.Field != "" {
			return "Did you mean " + flag.Field + "?"
		}
		if _, isField := fieldSpelt(key); !isField {
			return "This exists only as a flag. Put --" + flag.Name + " under kubelet.args."
		}
	}
	if advice := didYouMean("", name, parent.fieldNames()); advice != "" {
		return strings.TrimSpace(advice)
	}
	for _, other := range fieldKeys() {
		if strings.HasSuffix("."+other, "."+name) && len(path) > 1 {
			return "Check the indentation. Did you mean " + configPrefix + other + "?"
		}
	}
	return "`nodeboot schema` lists the fields."
}

// didYouMean returns a question and a space, or nothing if no name is near.
func didYouMean(prefix, typed string, known []string) string {
	if near := diag.Closest(typed, known); near != "" {
		return "Did you mean " + prefix + near + "? "
	}
	return ""
}

func suggest(typed string, choices []string) string {
	if near := diag.Closest(typed, choices); near != "" {
		return "Did you mean " + near + "?"
	}
	return "Use one of " + strings.Join(choices, ", ") + "."
}
