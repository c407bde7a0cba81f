//go:build manual

package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Built with the tag manual, the program only writes its man page and shell
// completions under the folder that it is given, laid out as in /usr/share.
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
	return errors.Join(
		os.WriteFile(filepath.Join(man, "rdmarec.1"), []byte(manPage(root)), 0o644),
		root.GenBashCompletionFileV2(filepath.Join(bash, "rdmarec"), true),
		root.GenZshCompletionFile(filepath.Join(zsh, "_rdmarec")),
		root.GenFishCompletionFile(filepath.Join(fish, "rdmarec.fish"), true),
	)
}

const manPageEnd = `.SH EXIT STATUS
.TP
0
Done.
.TP
1
Failed.
.TP
2
Wrong usage.
.TP
3
Answered, but part of the input could not be read.
.TP
4
A check that was asked for did not hold.
.TP
130, 143
Ended by SIGINT or SIGTERM while reading.
.PP
With a COMMAND, record exits with that command's status.
.SH SEE ALSO
The full manual is in share/doc/rdmarec of a release, and in docs/ of the source.
`

// manPage does not use cobra/doc, which shows each flag's Go default in the place of its value's name.
func manPage(root *cobra.Command) string {
	page := fmt.Sprintf(".TH RDMAREC 1 \"\" \"rdmarec %s\" \"User Commands\"\n.nh\n.ad l\n", root.Version) +
		".SH NAME\nrdmarec \\- " + root.Short + "\n.SH SYNOPSIS\n.nf\n"
	for _, cmd := range root.Commands() {
		page += roff(cmd.UseLine())
	}
	page += ".fi\n.SH COMMANDS\n"
	for _, cmd := range root.Commands() {
		page += manSection(cmd)
	}
	return page + manPageEnd
}

func manSection(cmd *cobra.Command) string {
	about := cmd.Long
	if about == "" {
		about = cmd.Short + "."
	}
	section := ".SS " + roff(cmd.UseLine()) + strings.ReplaceAll(roff(about), "\n\n", "\n.PP\n")
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		names := "--" + flag.Name
		if flag.Shorthand != "" {
			names = "-" + flag.Shorthand + ", " + names
		}
		switch flag.DefValue {
		case "", "0", "0s", "false", "[]":
		default:
			usage += " (default " + flag.DefValue + ")"
		}
		section += ".TP\n.B " + roff(strings.TrimSpace(names+" "+value)) + roff(usage)
	})
	if cmd.Example != "" {
		section += ".PP\n.EX\n" + roff(cmd.Example) + ".EE\n"
	}
	return section
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "\n.", "\n\\&.")

// roff returns text as whole lines that show as they stand.
func roff(text string) string { return roffEscapes.Replace("\n" + text)[1:] + "\n" }
