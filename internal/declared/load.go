// Package declared compiles tools that a tenant declares in YAML.
//
// A declaration becomes the same [tool.Tool] as a built-in one: a read is handed
// a reader, a write returns a plan, and the gate and the executor know no
// difference. A file chooses among fixed shapes and has no logic. Every entity,
// property and operation in it is a constant, and an argument only ever becomes a value.
//
// Whatever would weaken a guarantee is refused on loading, with its file and
// line. What only the ERP's data can show, such as a company on a record that was
// declared to have none, is refused on the call.
package declared

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"countersign/internal/config"
	"countersign/internal/tool"
)

// maxFileBytes is a hundred times a long declaration.
const maxFileBytes = 256 << 10

// Load compiles a tenant's tool files. Its error lists every problem in all of them.
func Load(t *config.Tenant) ([]*tool.Tool, error) {
	paths, err := Files(t.ToolFiles)
	if err != nil {
		return nil, err
	}
	return LoadFiles(t, paths)
}

// LoadFiles compiles the given files. With no tenant, what they need of a
// configuration goes unchecked, and the tools are only fit to be looked at.
func LoadFiles(t *config.Tenant, paths []string) (tools []*tool.Tool, err error) {
	var problems []error
	fileOf := map[string]string{}
	for _, path := range paths {
		text, err := config.ReadText(path)
		var compiled *tool.Tool
		if err == nil {
			compiled, err = parse(t, path, text, fileOf)
		}
		if problems = append(problems, err); err == nil {
			tools, fileOf[compiled.Name] = append(tools, compiled), path
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return tools, nil
}

// Files returns the paths that tool_files names. It keeps a plain path even if
// it is missing, so that it is reported. A pattern may match nothing.
func Files(patterns []string) (paths []string, err error) {
	for _, pattern := range patterns {
		matches := []string{pattern}
		if strings.ContainsAny(pattern, "*?") {
			// Only * and ? are special: the folder of the configuration may have a bracket in its name.
			if matches, err = filepath.Glob(strings.ReplaceAll(pattern, "[", "[[]")); err != nil {
				return nil, fmt.Errorf("tool_files: %s: %w", pattern, err)
			}
			// Editors and macOS leave hidden files beside the real ones.
			matches = slices.DeleteFunc(matches, func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") })
		}
		paths = append(paths, matches...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// parse compiles one declaration. fileOf holds the names that are taken.
func parse(t *config.Tenant, path, text string, fileOf map[string]string) (*tool.Tool, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d KiB; a file declares one tool", path, maxFileBytes>>10)
	}
	c := &compiler{declaration: new(declaration), tenant: t, sent: map[string]bool{}}
	var err error
	if c.Source, err = config.Decode(path, text, c.declaration); err != nil {
		return nil, err
	}
	c.Require(fileOf[c.Name] == "", "name", "is already that of the tool in %s", fileOf[c.Name])
	compiled := c.compile()
	if err := c.Err(); err != nil {
		return nil, err
	}
	return compiled, nil
}
