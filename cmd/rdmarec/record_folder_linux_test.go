package main

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

func TestRanksOfAJobAgreeOnTheFolder(t *testing.T) {
	for env, want := range map[string]string{
		"SLURM_JOB_ID=7 SLURM_STEP_ID=2": "rdmarec-7.2",
		"SLURM_JOB_ID=7":                 "rdmarec-7.batch",
		"SLURM_JOB_ID=7 OMPI_COMM_WORLD_SIZE=16 PMIX_NAMESPACE=9":         "rdmarec-7.batch",
		"SLURM_JOB_ID=7 OMPI_COMM_WORLD_SIZE=16 SLURM_STEP_ID=0":          "rdmarec-7.batch",
		"PMIX_NAMESPACE=prterun-node1-4711@1":                             "rdmarec-prterun-node1-4711_1",
		"PMIX_NAMESPACE=9 OMPI_MCA_orte_precondition_transports=abc":      "rdmarec-9-ba7816", // SHA-256 of abc
		"PALS_APID=5e1f PBS_JOBID=3.head PALS_RANKID=1":                   "rdmarec-5e1f",
		"PBS_JOBID=3.head PMI_RANK=1":                                     "rdmarec-3.head",
		"PBS_JOBID=3.head":                                                "rdmarec-19700101T000001Z",
		"TORCHELASTIC_RUN_ID=../run/1 RANK=3":                             "rdmarec-.._run_1",
		"TORCHELASTIC_RUN_ID=none RANK=3 MASTER_ADDR=n1 MASTER_PORT=2950": "rdmarec-n1-2950",
	} {
		t.Run(want, func(t *testing.T) {
			for setting := range strings.FieldsSeq(env) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			if got := defaultDir(time.Unix(1, 0)); got != want {
				t.Errorf("%s: got %s", env, got)
			}
		})
	}
}

// The second rank starts over a second after the first, which waits for it.
func TestRanksThatStartApartShareOneRecording(t *testing.T) {
	t.Parallel()
	const rank = `if [ ${RANK:-$OMPI_COMM_WORLD_RANK} = 0 ]; then job='until [ -e over ]; do sleep 0.05; done'
		else until ls -d rdmarec-*; do sleep 0.05; done; sleep 1.1; job='touch over'; fi
		rdmarec record --source sim -- sh -c "$job"; true`
	for program, args := range map[string][]string{
		"mpirun": {"--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-n", "2", "sh", "-c", rank},
		// As torchrun does on one host, it gives the ranks no id of the job.
		"sh": {"-c", `for r in 0 1; do RANK=$r TORCHELASTIC_RUN_ID=none MASTER_ADDR=127.0.0.1 sh -c "$0" & done; wait`, rank},
	} {
		t.Run(program, func(t *testing.T) {
			dir := t.TempDir()
			out, err := commandIn(t, dir, testenv.Program(t, program), args...).CombinedOutput()
			if files, _ := filepath.Glob(filepath.Join(dir, "rdmarec-*", "*.parquet")); err != nil || len(files) != 1 {
				t.Errorf("got %v and the files %q, want one:\n%s", err, files, out)
			}
		})
	}
}
