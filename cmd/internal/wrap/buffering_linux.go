package wrap

import (
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// needsLineBuffering reports whether standard output is watched, and is one that programs buffer.
func needsLineBuffering() bool {
	kind := inspect(unix.Stdout).kind
	return kind == asFile || kind == asPipe
}

// withLineBuffering asks Python, Fortran and C's stdio to write each line at once. What the user has set holds.
func withLineBuffering(env []string) []string {
	env = slices.Clone(env)
	for _, setting := range []string{"PYTHONUNBUFFERED=1", "GFORTRAN_UNBUFFERED_PRECONNECTED=y"} {
		if name, _, _ := strings.Cut(setting, "="); indexOf(env, name) < 0 {
			env = append(env, setting)
		}
	}
	if indexOf(env, "_STDBUF_O") >= 0 {
		return env
	}
	// Only stdbuf knows where its library is.
	ask := exec.Command("stdbuf", "-oL", "printenv", "LD_PRELOAD")
	ask.Env = env
	preload, err := ask.Output()
	if err != nil {
		return env
	}
	// A program built with AddressSanitizer would refuse to start behind any other library.
	sanitizer := "verify_asan_link_order=0"
	if i := indexOf(env, "ASAN_OPTIONS"); i >= 0 {
		sanitizer += ":" + strings.TrimPrefix(env[i], "ASAN_OPTIONS=")
	}
	env = slices.DeleteFunc(env, func(setting string) bool {
		return strings.HasPrefix(setting, "LD_PRELOAD=") || strings.HasPrefix(setting, "ASAN_OPTIONS=")
	})
	return append(env, "_STDBUF_O=L", "LD_PRELOAD="+strings.TrimSuffix(string(preload), "\n"), "ASAN_OPTIONS="+sanitizer)
}

func indexOf(env []string, name string) int {
	return slices.IndexFunc(env, func(setting string) bool { return strings.HasPrefix(setting, name+"=") })
}
