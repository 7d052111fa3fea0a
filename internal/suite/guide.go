package suite

import (
	"os"
	"regexp"
	"testing"
)

var declarationBlock = regexp.MustCompile("(?s)```yaml\n(name: (\\w+)\n.*?)```")

// Declarations returns, by name, the tools that a page of the manual declares.
func Declarations(t testing.TB, page string) map[string]string {
	t.Helper()
	text, err := os.ReadFile(page)
	check(t, err)
	all := map[string]string{}
	for _, m := range declarationBlock.FindAllStringSubmatch(string(text), -1) {
		all[m[2]] = m[1]
	}
	return all
}
