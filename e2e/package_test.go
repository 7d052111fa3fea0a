package e2e

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"countersign/internal/suite"
)

const (
	hostTarget  = runtime.GOOS + "/" + runtime.GOARCH
	packageName = "countersign_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
)

// TestInstall installs Countersign in both documented ways, and runs it far from its sources.
func TestInstall(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		suite.Skip(t, "package", "it unpacks the archives for Unix")
	}
	watch("../deploy")
	watch("../deploy/release")
	dist := release(t, "..")

	t.Run("from the package", func(t *testing.T) {
		archive := filepath.Join(dist, packageName+".tar.gz")
		equal(t, "checksums", checksums(dist), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(must(os.ReadFile(archive))), packageName))

		folder := filepath.Join(unpack(t, archive), packageName)
		text := func(name string) string { return string(must(os.ReadFile(filepath.Join(folder, name)))) }
		contains(t, text("LICENSE"), "Apache License")
		contains(t, text("THIRD_PARTY_LICENSES"), "==== github.com/spf13/cobra@", "==== modernc.org/sqlite@")
		for _, name := range []string{"countersign.bash", "_countersign", "countersign.fish", "countersign.ps1"} {
			contains(t, text("completions/"+name), "__complete")
		}
		program := filepath.Join(folder, "countersign")
		if runtime.GOOS == "linux" {
			contains(t, text("countersign.service"), "countersign serve")
			image := must(elf.Open(program))
			equal(t, "shared libraries", len(must(image.ImportedLibraries())), 0)
			equal(t, "close", image.Close(), nil)
		}
		contains(t, alone(t, program, "version"), "countersign v1.2.3 go", hostTarget)
		contains(t, alone(t, program, "demo", "tour"), "committed")
	})

	t.Run("from a clone", func(t *testing.T) {
		clone, bin := cloneOfCheckout(t), t.TempDir()
		equal(t, "checksums of the clone's package", checksums(release(t, clone)), checksums(dist))

		// With the release's flags, so that only the link is done again.
		within(t, clone, []string{"GOBIN=" + bin, "CGO_ENABLED=0"}, "go", "install", "-trimpath", "./cmd/countersign").succeeds()
		equal(t, "remove the clone", os.RemoveAll(clone), nil)
		contains(t, alone(t, filepath.Join(bin, "countersign"), "demo", "tour"), "committed")
	})
}

func TestReleaseRefusesBadInput(t *testing.T) {
	t.Parallel()
	watch("../deploy/release")
	within(t, "..", nil, "go", "run", "./deploy/release", "-targets", "linux").fails(`"linux" is no target`)
	within(t, "..", nil, "go", "run", "./deploy/release", "-version", "1 beta").fails(`the version "1 beta"`)
	within(t, "../deploy", nil, "go", "run", "./release").fails("from the repository's root")
}

func within(t *testing.T, folder string, env []string, program string, args ...string) ended {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), env...)
	return finish(t, cmd)
}

// alone runs an installed program in an empty folder, with no Go and no home to fall back on.
func alone(t *testing.T, program string, args ...string) string {
	t.Helper()
	empty := t.TempDir()
	return within(t, empty, []string{"PATH=" + empty, "HOME=" + empty}, program, args...).succeeds()
}

// release builds this machine's package, and returns the folder that holds it.
func release(t *testing.T, sources string) string {
	t.Helper()
	dist := t.TempDir()
	within(t, sources, nil, "go", "run", "./deploy/release", "-version", "v1.2.3", "-targets", hostTarget, "-out", dist).succeeds()
	return dist
}

func checksums(dist string) string {
	return string(must(os.ReadFile(filepath.Join(dist, "SHA256SUMS"))))
}

// cloneOfCheckout commits the sources to a repository of its own and clones that,
// so the clone has changes that are not yet committed, and nothing that git ignores.
func cloneOfCheckout(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		suite.Skip(t, "clone", "it needs git")
	}
	origin, clone := t.TempDir(), t.TempDir()
	git := func(args ...string) {
		t.Helper()
		within(t, "..", []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}, "git", args...).succeeds()
	}
	git("init", "--bare", origin)
	git("--git-dir", origin, "--work-tree", ".", "add", "--all")
	git("--git-dir", origin, "--work-tree", ".", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", "Sources")
	git("clone", "file://"+origin, clone)
	return clone
}

func unpack(t *testing.T, path string) string {
	t.Helper()
	// A child that another test forks meanwhile would hold the program open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	folder, file := t.TempDir(), must(os.Open(path))
	defer func() { equal(t, "close", file.Close(), nil) }()
	for archive := tar.NewReader(must(gzip.NewReader(file))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return folder
		}
		name := filepath.Join(folder, must(header, err).Name)
		equal(t, "unpack "+name, errors.Join(
			os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, must(io.ReadAll(archive)), header.FileInfo().Mode()),
		), nil)
	}
}

func TestImageBuildIsGivenEveryPackage(t *testing.T) {
	t.Parallel()
	rules := strings.Split(string(must(os.ReadFile("../deploy/Dockerfile.dockerignore"))), "\n")
	packages := must(exec.CommandContext(t.Context(), "go", "list", "-deps", "../cmd/countersign").Output())
	contains(t, string(packages), "countersign/cmd/countersign")
	for path := range strings.FieldsSeq(string(packages)) {
		folder, ours := strings.CutPrefix(path, "countersign/")
		if top, _, _ := strings.Cut(folder, "/"); ours && !slices.Contains(rules, "!"+top) {
			t.Errorf("deploy/Dockerfile.dockerignore leaves out %s", folder)
		}
	}
}
