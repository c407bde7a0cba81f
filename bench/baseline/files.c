// files reads counter files as a sampler does, from one thread, and stores nothing.
//
//	files SECONDS [MILLISECONDS PATH]...
//
// Each file stays open, and is read and timed at the multiples of its interval.
// It prints the reads that it made.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND 1000000LL

static int64_t now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000 * MILLISECOND + t.tv_nsec;
}

int main(int argc, char **argv)
{
	int count = (argc - 2) / 2;
	long long reads = 0;
	volatile uint64_t seen;

	if (count < 1) {
		fputs("usage: files SECONDS [MILLISECONDS PATH]...\n", stderr);
		return 2;
	}
	struct {
		int fd;
		int64_t interval, due;
	} files[count];

	for (int i = 0; i < count; i++) {
		files[i].interval = atoll(argv[2 + 2 * i]);
		files[i].due = 0;
		if ((files[i].fd = open(argv[3 + 2 * i], O_RDONLY)) < 0) {
			perror(argv[3 + 2 * i]);
			return 1;
		}
	}
	prctl(PR_SET_TIMERSLACK, 1);
	for (int64_t tick = now() / MILLISECOND, end = tick + 1000 * atof(argv[1]); tick < end; tick = now() / MILLISECOND) {
		for (int i = 0; i < count; i++) {
			char text[64] = "";

			if (tick < files[i].due)
				continue;
			files[i].due = (tick / files[i].interval + 1) * files[i].interval;
			reads += pread(files[i].fd, text, sizeof(text) - 1, 0) > 0;
			seen = strtoull(text, NULL, 10) + now();
		}
		tick++;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){tick / 1000, tick % 1000 * MILLISECOND}, NULL);
	}
	(void)seen;
	printf("%lld\n", reads);
}
