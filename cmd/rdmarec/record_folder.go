package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// rankVariables are set for each rank by Open MPI, by MPICH and Intel MPI, by Cray PALS, by Flux, and by torchrun.
var rankVariables = []string{"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID", "FLUX_TASK_RANK", "LOCAL_RANK", "RANK"}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// defaultDir is the same for all ranks of a job, so that they share it.
func defaultDir(now time.Time) string {
	if job := jobID(); job != "" {
		const longest = 100
		job = unsafeInName.ReplaceAllString(job, "_")
		return "rdmarec-" + job[:min(len(job), longest)]
	}
	return "rdmarec-" + cmp.Or(launcherStart(), now).UTC().Format("20060102T150405Z")
}

// jobID returns what a launcher calls the job on all of its hosts, or "".
func jobID() string {
	env := os.Getenv
	if job, step := env("SLURM_JOB_ID"), env("SLURM_STEP_ID"); job != "" {
		// Open MPI's mpirun starts the other hosts' ranks in a step, and its own host's in none.
		if step == "" || env("OMPI_COMM_WORLD_SIZE") != "" {
			step = "batch"
		}
		return job + "." + step
	}
	if job := cmp.Or(env("PALS_APID"), env("FLUX_JOB_ID"), env("I_MPI_HYDRA_UUID")); job != "" {
		return job
	}
	if job := cmp.Or(env("PMIX_NAMESPACE"), env("OMPI_MCA_ess_base_jobid")); job != "" {
		// The id is made of mpirun's host and pid, which repeat. This key is random, and not for all to see.
		if key := env("OMPI_MCA_orte_precondition_transports"); key != "" {
			job += fmt.Sprintf("-%.3x", sha256.Sum256([]byte(key)))
		}
		return job
	}
	if job := env("TORCHELASTIC_RUN_ID"); job != "" && job != "none" {
		return job
	}
	if rankVariable() == "" {
		return ""
	}
	// A job on one host needs no id: its launcher's start tells it from the next.
	master := env("MASTER_ADDR")
	oneHost := master == "localhost" || net.ParseIP(master).IsLoopback() || env("WORLD_SIZE") != "" && env("WORLD_SIZE") == env("LOCAL_WORLD_SIZE")
	if job := cmp.Or(env("PBS_JOBID"), env("LSB_JOBID")); job != "" || master == "" || oneHost {
		return job
	}
	return master + "-" + env("MASTER_PORT")
}

func rankVariable() string {
	for _, name := range rankVariables {
		if os.Getenv(name) != "" {
			return name
		}
	}
	return ""
}

// launcherStart returns when the nearest ancestor started that is no part of a rank. It is zero outside a rank.
func launcherStart() time.Time {
	name := rankVariable()
	for pid := os.Getppid(); name != ""; {
		process, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		stat, err := process.Stat()
		if err != nil {
			break
		}
		env, _ := process.Environ() // another user's process is no part of the rank
		if stat.PPID != 0 && slices.ContainsFunc(env, func(setting string) bool { return strings.HasPrefix(setting, name+"=") }) {
			pid = stat.PPID
			continue
		}
		seconds, err := stat.StartTime()
		if err != nil {
			break
		}
		return time.Unix(int64(seconds), 0)
	}
	return time.Time{}
}
