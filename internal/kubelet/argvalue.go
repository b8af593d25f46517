package kubelet

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

// add checks a value and records it. arg has the name as it was typed.
func (p *argsParser) add(flag Flag, arg Arg, secret bool) {
	switch {
	case flag.Name == "config" || flag.Name == "config-dir":
		p.fail(arg.Place, "Put the settings themselves under kubelet.config.",
			"--%s cannot be set here, as nodeboot uses it to deliver settings", flag.Name)
		return
	case flag.Name == "help" || flag.Name == "h" || flag.Name == "version":
		p.fail(arg.Place, "Remove it.", "--%s makes the kubelet exit at once", flag.Name)
		return
	case strings.ContainsFunc(arg.Value, unprintable):
		p.fail(arg.Place, "Remove it. If it cannot be seen, type the value again.",
			"the value of --%s has a line break, or a control or invisible character", arg.Name)
		return
	case strings.Contains(arg.Value, "$(") || strings.Contains(arg.Value, "${") || strings.HasPrefix(arg.Value, "$"):
		p.report.Add(diag.Newf(diag.Warning, "not-expanded", arg.Place,
			argsPrefix+"the $ in --%s reaches the kubelet as it is", arg.Name).
			Fixf("Write the value itself. Variables and commands are not expanded."))
	}
	if flag.Name == "" && flag.syntax == asString && shapeAt(flag.Field).Kind == KindList {
		p.addStructured(flag.Field, arg)
		return
	}
	if b, ok := yamlBool(arg.Value); ok && flag.syntax == asBool {
		arg.Value = ValueOf(b).String()
	}
	values := []string{arg.Value}
	if flag.syntax == asOnePair { // the kubelet would take a comma as part of the value, and then refuse that
		values = strings.Split(arg.Value, ",")
	}
	for _, value := range values {
		switch {
		case flag.Accepts(value):
			p.addParsed(flag, Arg{Name: flag.Name, Value: value, Place: arg.Place}, arg.Name)
		case secret:
			p.fail(arg.Place, "Give it "+flag.syntax.String()+".", "--%s has a value that it cannot take", arg.Name)
		default:
			p.fail(arg.Place, "Give it "+flag.syntax.String()+".", "--%s cannot take %.60q", arg.Name, value)
		}
	}
}

func (p *argsParser) addParsed(flag Flag, arg Arg, typed string) {
	entries, before := flag.entries(arg), len(p.report)
	for _, e := range entries {
		if cause, fix := checkValue(e); cause != "" {
			p.fail(arg.Place, fix, "--%s: %s", typed, cause)
		}
	}
	switch {
	case len(p.report) > before:
	case flag.Name != "":
		p.args = append(p.args, arg)
	default:
		for _, e := range entries {
			e.Arg = Arg{}
			p.fields = append(p.fields, e)
		}
	}
}

// syntaxOf returns the syntax for a field that is spelt as a flag.
func syntaxOf(s *Shape) syntax {
	switch {
	case s.Kind == KindBool:
		return asBool
	case s.Kind == KindInt && s.Max < 1<<32:
		return asInt32
	case s.Kind == KindInt:
		return asInt64
	case s.Kind == KindFloat:
		return asFloat
	case s.Kind == KindDuration:
		return asDuration
	case s.Kind == KindMap:
		return asPairs
	case s.Kind == KindList && s.Elem.Kind == KindString:
		return asList
	}
	return asString
}

// addStructured reads a list that no flag syntax covers, as YAML or JSON.
func (p *argsParser) addStructured(key string, arg Arg) {
	var d decoder
	if list, err := yamltree.Parse([]byte("["+strings.TrimSuffix(strings.TrimPrefix(arg.Value, "["), "]")+"]"), 0); err == nil {
		d.leaf(key, list, shapeAt(key), arg.Place)
	}
	if len(d.entries) == 0 {
		p.fail(arg.Place, "Give it a JSON list in single quotes, or set "+configPrefix+key+".",
			"--%s cannot take %.60q", arg.Name, arg.Value)
	}
	p.fields = append(p.fields, d.entries...)
}
