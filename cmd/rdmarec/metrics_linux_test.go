package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

const deploy = "../../deploy"

func fetch(address string) func() string {
	return func() string {
		response, err := http.Get("http://" + address)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := commandIn(t, deploy, testenv.Program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func TestAlertRules(t *testing.T) { promtool(t, "", "test", "rules", "alerts_test.yml") }

// startServer starts one of Prometheus's programs on a free port of loopback, and returns the address.
func startServer(t *testing.T, dir, program string, args ...string) string {
	server := startProcess(t, commandIn(t, dir, testenv.Program(t, program), append(args, "--web.listen-address=127.0.0.1:0")...))
	return awaitMatch(t, server.output, `Listening on" address=(\S+)\s`)[1]
}

func TestPrometheusGetsThePeakBetweenItsScrapes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// node_exporter serves the file of a host with a hostile name.
	node := startServer(t, dir, "prometheus-node-exporter", "--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory=.")
	startProcess(t, commandIn(t, dir, "rdmarec", "metrics", "--source", "sim", "--host", `a"} 1 #\é`, "--textfile", "m.prom"))
	exporter := startProcess(t, commandIn(t, dir, "rdmarec", "metrics", "--source", "sim", "--host", "node1", "--listen", ":0"))
	own := awaitMatch(t, exporter.output, `serving http://(127\.0\.0\.1:\d+)/metrics`)[1]

	config := fmt.Sprintf("global: {scrape_interval: 5s}\nscrape_configs: [{job_name: rdmarec, static_configs: [{targets: [%q, %q]}]}]\n", own, node)
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o666); err != nil {
		t.Fatal(err)
	}
	prometheus := startServer(t, dir, "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data")
	ask := func(query string) func() string {
		return fetch(prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
	}

	awaitMatch(t, ask(`round(8 * rdmarec_peak_bytes_per_second{host="node1", direction="tx"} / 1e9)`), `"184"\]`)
	awaitMatch(t, ask(`rdmarec_peak_bytes_per_second{host="a\"} 1 #\\é"} and on (instance) node_textfile_scrape_error == 0`), `"value"`)
	awaitMatch(t, ask(`floor(8 * irate(rdmarec_bytes_total{host="node1", direction="tx"}[1m]) / 1e9)`), `"29"\]`)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(contentsOf(deploy+"/dashboard.json")()), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has %d panels: %v", len(dashboard.Panels), err)
	}
	variables := strings.NewReplacer("$host", "node1", "$device", ".*", "$__rate_interval", "20s")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			awaitMatch(t, ask(variables.Replace(target.Expr)), `"value"`)
		}
	}
	promtool(t, fetch(own+"/metrics")(), "check", "metrics")
	promtool(t, contentsOf(filepath.Join(dir, "m.prom"))(), "check", "metrics")
	for _, path := range []string{"/", "/debug/pprof/", "/metrics/x"} {
		awaitMatch(t, fetch(own+path), `^404`)
	}
}

// The unit restarts after anything but the status 2.
func TestACrashOfMetricsIsNotTakenForWrongArguments(t *testing.T) {
	t.Parallel()
	cmd := commandIn(t, t.TempDir(), "rdmarec", "metrics", "--source", "sim", "--listen", ":0")
	exporter := startProcess(t, cmd)
	awaitMatch(t, exporter.output, `serving http`)
	if err := cmd.Process.Signal(syscall.SIGSEGV); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || cmd.ProcessState.ExitCode() == 2 {
		t.Errorf("after a crash: %v", err)
	}
}
