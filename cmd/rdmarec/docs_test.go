package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

var rewriteDocs = flag.Bool("rewrite-docs", false, "put today's output into the console blocks of the manual")

// pages returns the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", ".ci/*/README.md"} {
		paths, _ := filepath.Glob(filepath.Join("../..", pattern))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
	}
	if len(texts) < 2 {
		t.Fatal("the manual was not found")
	}
	return texts
}

// A console block holds one command and its output, in which a line "..." stands for any lines.
// After "console live" the figures change from run to run, so only the words are compared.
var consoleBlock = regexp.MustCompile("(?ms)^```console( live)?\n\\$ ([^\n]*)\n(.*?)^```$")

func TestDocsShowWhatTheirCommandsPrint(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("some of the commands record, which needs Linux")
	}
	for path, page := range pages(t) {
		blocks := consoleBlock.FindAllStringSubmatch(page, -1)
		if len(blocks) != strings.Count(page, "```console") {
			t.Errorf("%s has a console block that does not start with a command", path)
		}
		if len(blocks) == 0 {
			continue
		}
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("../../query/diagnose/testdata")); err != nil {
			t.Fatal(err)
		}
		for _, block := range blocks {
			live, command, shown := block[1] != "", block[2], block[3]
			shell := exec.Command("sh", "-c", command)
			shell.Dir, shell.Env = dir, append(os.Environ(), "TZ=UTC")
			output, err := shell.CombinedOutput()
			status := 0
			if strings.Contains(shown, "FAIL") {
				status = 4
			}
			switch printed := string(output); {
			case shell.ProcessState.ExitCode() != status:
				t.Errorf("%s: %s ended with %v, want status %d\n%s", path, command, err, status, printed)
			case showsOutput(shown, printed, live):
			case *rewriteDocs && !strings.Contains(shown, "...\n"):
				page = strings.Replace(page, command+"\n"+shown, command+"\n"+printed, 1)
				if err := os.WriteFile(path, []byte(page), 0o666); err != nil {
					t.Fatal(err)
				}
			default:
				t.Errorf("%s: %s prints\n%s\nbut the page shows\n%s", path, command, printed, shown)
			}
		}
	}
}

func showsOutput(shown, printed string, live bool) bool {
	plain := func(line string) string {
		if live {
			return strings.Join(regexp.MustCompile(`[A-Za-z]{3,}`).FindAllString(line, -1), " ") + "\n"
		}
		return strings.TrimRight(line, " \n") + "\n"
	}
	var pattern, text strings.Builder
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(plain(line)))
		}
	}
	for line := range strings.Lines(printed) {
		text.WriteString(plain(line))
	}
	return regexp.MustCompile("^" + pattern.String() + "$").MatchString(text.String())
}

// This covers the commands that cannot be run without a NIC or a cluster.
func TestDocsUseFlagsThatExist(t *testing.T) {
	commandLine, flagName := regexp.MustCompile("rdmarec ([a-z]+) ([^`\n#]*)"), regexp.MustCompile(`--([a-z][a-z-]*)`)
	root := newRootCommand()
	for path, page := range pages(t) {
		for _, match := range commandLine.FindAllStringSubmatch(page, -1) {
			cmd, _, err := root.Find([]string{match[1]})
			if err != nil || cmd == root {
				continue // a sentence about rdmarec
			}
			own, _, _ := strings.Cut(match[2], " -- ")
			for _, name := range flagName.FindAllStringSubmatch(own, -1) {
				if name[1] != "help" && cmd.Flags().Lookup(name[1]) == nil {
					t.Errorf("%s: %s has no flag %s", path, cmd.Name(), name[0])
				}
			}
		}
	}
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor := regexp.MustCompile(`[^a-z0-9 _-]`)
	texts := pages(t)
	for path, page := range texts {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			found := err == nil && match[2] == ""
			for _, title := range heading.FindAllStringSubmatch(texts[target], -1) {
				anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
				found = found || anchor == match[2]
			}
			if !found {
				t.Errorf("%s: the link %s leads nowhere", path, match[0][1:])
			}
		}
	}
}
