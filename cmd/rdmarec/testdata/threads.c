// Starts as many threads as it may, up to its argument, and prints their
// number. While they live it prints more, and has its parent pass signals back.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *idle(void *unused) {
	for (;;)
		pause();
}

int main(int argc, char **argv) {
	int threads = 0;
	pthread_attr_t attr;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 1 << 17);
	signal(SIGTERM, SIG_IGN);
	for (pthread_t thread; threads < atoi(argv[1]) && pthread_create(&thread, &attr, idle, NULL) == 0;)
		threads++;
	printf("%d threads\n", threads);
	for (int step = 0; step < 100; step++) {
		for (int line = 0; line < 50; line++) {
			printf("step %d.%d\n", step, line);
			fputs(".\n", stderr);
		}
		kill(getppid(), SIGTERM);
		usleep(10000);
	}
	return 0;
}
