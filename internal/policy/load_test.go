package policy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"countersign/internal/policy"
)

func TestAFileWithNoPolicyIsRefused(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"empty":                  "",
		"carriage returns alone": "// Everyone.\r@id(\"all\")\rpermit (principal, action, resource);\r",
	} {
		path := filepath.Join(t.TempDir(), "policy.cedar")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := policy.Load(path); err == nil || !strings.Contains(err.Error(), "holds no policy") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
