package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/selector"
)

// A job is known by its hosts, and by its first device, as two jobs may share hosts. The label job is Prometheus's own.
var (
	jobLabels = []string{"hosts", "device"}
	stepTime  = prometheus.NewDesc("rdmarec_job_step_seconds", "The median length of the job's last steps.", jobLabels, nil)
	silence   = prometheus.NewDesc("rdmarec_job_silent_seconds", "The time since the job's last traffic.", jobLabels, nil)
	finding   = prometheus.NewDesc("rdmarec_finding", "1 while a finding holds, for each host that it names.", []string{"kind", "host"}, nil)
)

func collectDiagnosis(d *live.Diagnosis, out chan<- prometheus.Metric) {
	for _, j := range d.Jobs {
		labels := []string{text.Safe(selector.HostList(j.HostNames())), text.Safe(j.Ports[0].Device)}
		out <- prometheus.MustNewConstMetric(stepTime, prometheus.GaugeValue, j.Step.Seconds(), labels...)
		out <- prometheus.MustNewConstMetric(silence, prometheus.GaugeValue, j.Silent.Seconds(), labels...)
	}
	sent := map[[2]string]bool{}
	for _, f := range d.Settled {
		hosts := f.Hosts
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			if labels := [2]string{string(f.Kind), text.Safe(host)}; !sent[labels] {
				sent[labels] = true
				out <- prometheus.MustNewConstMetric(finding, prometheus.GaugeValue, 1, labels[:]...)
			}
		}
	}
}
