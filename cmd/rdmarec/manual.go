//go:build manual

package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"
)

// Built with the tag manual, the program writes its man pages and shell
// completions under the folder that it is given, laid out as in /usr/share.
// The tag keeps a Markdown renderer out of the released binary.
func init() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run -tags manual ./cmd/rdmarec DIR")
	}
	if err := writeManual(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func writeManual(share string) error {
	man, bash := filepath.Join(share, "man/man1"), filepath.Join(share, "bash-completion/completions")
	zsh, fish := filepath.Join(share, "zsh/site-functions"), filepath.Join(share, "fish/vendor_completions.d")
	for _, dir := range []string{man, bash, zsh, fish} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	root := newRootCommand()
	root.DisableAutoGenTag = true
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Source: "rdmarec " + root.Version, Manual: "User Commands"}, man),
		root.GenBashCompletionFileV2(filepath.Join(bash, "rdmarec"), true),
		root.GenZshCompletionFile(filepath.Join(zsh, "_rdmarec")),
		root.GenFishCompletionFile(filepath.Join(fish, "rdmarec.fish"), true),
	)
}
