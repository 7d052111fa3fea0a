package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Load reads and checks a configuration. Its error lists every problem found,
// each with its line. Relative paths are taken from the file's folder.
func Load(path string) (*Config, error) {
	stamp := StampOf(path)
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	cfg, err := Parse(path, text)
	if err == nil {
		cfg.Stamp = stamp
	}
	return cfg, err
}

// Parse is [Load] for text that is, or is about to be, the file at path.
func Parse(path, text string) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	cfg, c := &Config{Path: path}, checker{dir: dir}
	if c.Source, err = Decode(path, text, cfg); err != nil {
		return nil, err
	}
	c.config(cfg)
	return cfg, c.Err()
}

// Source is a YAML file that has been decoded. It collects problems with their lines.
type Source struct {
	path     string
	root     yaml.Node
	problems []error
}

// Decode reads text, the content of the file at path, as one YAML document with
// no unknown key, no blank value, and no fraction where a whole number belongs.
func Decode(path, text string, into any) (*Source, error) {
	s := &Source{path: path}
	if err := cmp.Or(yaml.Unmarshal([]byte(text), &s.root), decodeStrictly(text, into)); err != nil {
		err = located(path, err)
		if before, _, found := strings.Cut(text, "\u00a0"); found { // Pasted from a web page, and not to be seen.
			err = errors.Join(err, fmt.Errorf("%s:%d: this line has a no-break space, which YAML does not take for a space", path, 1+strings.Count(before, "\n")))
		}
		return nil, err
	}
	// The library would cut 1.9 down to 1. It refuses to take text for a number.
	s.tighten(&s.root, "")
	if err := s.root.Decode(reflect.New(reflect.TypeOf(into)).Interface()); err != nil {
		s.problems = append(s.problems, located(path, err))
	}
	return s, s.Err()
}

// tighten turns fractions into text, and reports blank values: a blank limit
// would otherwise be no limit, and a blank list of tools would be all of them.
func (s *Source) tighten(node *yaml.Node, key string) {
	switch tag := node.ShortTag(); {
	case node.Kind != yaml.ScalarNode:
	case tag == "!!float":
		node.Tag = "!!str"
	case tag == "!!null":
		s.problems = append(s.problems, fmt.Errorf("%s:%d: %s has no value; give it one, or remove it", s.path, node.Line, cmp.Or(key, "the file")))
	}
	for i, child := range node.Content {
		switch {
		case node.Kind == yaml.SequenceNode:
			s.tighten(child, fmt.Sprintf("%s[%d]", key, i))
		case node.Kind == yaml.DocumentNode:
			s.tighten(child, key)
		case i%2 == 1:
			s.tighten(child, strings.TrimPrefix(key+"."+node.Content[i-1].Value, "."))
		case child.ShortTag() == "!!null":
			s.problems = append(s.problems, fmt.Errorf("%s:%d: a key has no name", s.path, child.Line))
		}
	}
}

// Require reports a problem with the value at key, a dotted path, unless ok.
func (s *Source) Require(ok bool, key, format string, args ...any) {
	if !ok {
		line, _ := s.find(key)
		s.problems = append(s.problems, fmt.Errorf("%s:%d: %s %s", s.path, line, key, fmt.Sprintf(format, args...)))
	}
}

// Err returns every problem reported so far.
func (s *Source) Err() error { return errors.Join(s.problems...) }

func decodeStrictly(text string, into any) error {
	dec := yaml.NewDecoder(strings.NewReader(text))
	dec.KnownFields(true)
	switch err := dec.Decode(into); {
	case errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case err != nil:
		return err
	}
	var more any
	if err := dec.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return errors.New("the file must hold one YAML document, and has more after a --- line")
	}
	return nil
}

// The library's messages name Go types and quote values, one of which may be a
// secret that was pasted into the file.
var rewordings = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`field (.+) not found in type \S+`), `unknown key "$1"`},
	{regexp.MustCompile(`cannot unmarshal .* into config\.Secret`), "a secret is written {env: NAME} or {file: PATH}, never in this file"},
	{regexp.MustCompile(`cannot unmarshal .* into time\.Duration`), "expected a duration such as 90s, 15m or 72h"},
	{regexp.MustCompile(`cannot unmarshal .* into \[\].*`), "expected a list, such as [a, b]"},
	{regexp.MustCompile(`cannot unmarshal .* into int.*`), "expected a whole number, without quotes or a decimal point"},
	{regexp.MustCompile(`cannot unmarshal .* into bool`), "expected true or false"},
	{regexp.MustCompile(`cannot unmarshal !!(map|seq) into .*`), "the value has the wrong shape; check its indentation"},
	{regexp.MustCompile(`cannot unmarshal .*`), "expected keys with values"},
	{regexp.MustCompile(`cannot start any token`), "$0: indent with spaces and not tabs, and remove any Markdown fence"},
	{regexp.MustCompile(`values are not allowed in this context`), "$0: quote a value that holds a colon, and put an ordinary space after each key, also on the line above"},
	{regexp.MustCompile(`^(yaml: )?(line (\d+):|)`), "$3:"},
}

func located(path string, err error) error {
	messages := []string{err.Error()}
	if e, ok := errors.AsType[*yaml.TypeError](err); ok {
		messages = e.Errors
	}
	problems := make([]error, len(messages))
	for i, message := range messages {
		for _, r := range rewordings {
			message = r.pattern.ReplaceAllString(message, r.with)
		}
		problems[i] = errors.New(strings.Replace(path+":"+message, "::", ": ", 1))
	}
	return errors.Join(problems...)
}

// checker fills in defaults and collects problems.
type checker struct {
	*Source
	dir string
}

// find returns the line of key if it is written in the file, or else of its nearest parent that is.
func (s *Source) find(key string) (line int, written bool) {
	node, line := s.root.Content[0], 1
	for step := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		var at int
		if node, at = member(node, step); node == nil {
			return line, false
		}
		line = at
	}
	return line, true
}

// member returns an item of a list or a value of a mapping, and its line. It follows aliases and merges.
func member(node *yaml.Node, step string) (found *yaml.Node, line int) {
	node = cmp.Or(node.Alias, node)
	var merged []*yaml.Node
	for i, child := range node.Content {
		switch {
		case node.Kind == yaml.SequenceNode && strconv.Itoa(i) == step:
			return child, child.Line
		case node.Kind == yaml.SequenceNode || i%2 == 1:
		case child.Value == step:
			return node.Content[i+1], child.Line
		case child.ShortTag() == "!!merge":
			if merged = node.Content[i+1 : i+2]; merged[0].Kind == yaml.SequenceNode {
				merged = merged[0].Content
			}
		}
	}
	for i := 0; found == nil && i < len(merged); i++ {
		found, line = member(merged[i], step)
	}
	return found, line
}

func (c *checker) resolve(path *string, fallback string) {
	if *path = cmp.Or(*path, fallback); *path != "" && !filepath.IsAbs(*path) {
		*path = filepath.Join(c.dir, *path)
	}
}

// lower puts a name that people write in any case into lower case.
func lower[T ~string](name *T) { *name = T(strings.ToLower(string(*name))) }

func lowerAll[T ~string](names []T) {
	for i := range names {
		lower(&names[i])
	}
}
