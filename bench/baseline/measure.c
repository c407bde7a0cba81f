// measure runs a command, and ends standard error with its CPU seconds and peak bytes.
// Linux starts a child's peak at its parent's, so the parent must be as small as this.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage used;
	int status;

	if (argc < 2)
		return 2;
	if (fork() == 0) {
		execvp(argv[1], argv + 1);
		perror(argv[1]);
		return 127;
	}
	if (wait3(&status, 0, &used) < 0)
		return 1;
	fprintf(stderr, "\n%f %ld", used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6,
		used.ru_maxrss * 1024);
	return status != 0;
}
