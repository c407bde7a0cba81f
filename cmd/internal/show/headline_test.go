package show

import (
	"testing"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

func TestHeadlineSpeaksOfTheJob(t *testing.T) {
	recording := func(host, rank string, command ...string) query.Recording {
		return query.Recording{Recording: schema.Recording{Host: host, Command: command, Labels: map[string]string{"job": "7", "rank": rank}}}
	}
	train := []query.Recording{recording("a", "0", "/opt/train", "--token=secret"), recording("b", "1", "./train")}
	hosts := []string{"a", "b"}
	for want, covered := range map[string]query.Coverage{
		"train job=7 on 2 hosts":                         {Hosts: hosts, Recordings: train, Counts: schema.Counts{Deadlines: 1000, Reads: 990, Missed: 10}},
		"train job=7 on 2 hosts, 90.0% of deadlines met": {Hosts: hosts, Recordings: train, Counts: schema.Counts{Deadlines: 1000, Reads: 900, Missed: 100}},
		"train job=7 on 2 hosts, 99.9% of deadlines met": {Hosts: hosts, Recordings: train, Counts: schema.Counts{Deadlines: 1000, Reads: 999, Dropped: 1}},
		"job=7 on 2 hosts":                               {Hosts: hosts, Recordings: []query.Recording{train[0], recording("b", "1", "serve"), train[1]}},
		`simulated: \x1b job=7 rank=0 on a`:              {Hosts: hosts[:1], Recordings: []query.Recording{recording("a", "0", "\x1b")}, Simulated: true},
		"a":                                              {Hosts: hosts[:1], Recordings: make([]query.Recording, 2)},
	} {
		if got := Headline(covered); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
