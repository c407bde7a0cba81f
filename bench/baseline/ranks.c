// ranks RANKS THREADS SECONDS: a job in which every thread wakes 20 times a second.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *wake(void *unused) {
	for (;;)
		usleep(50000);
	return unused;
}

int main(int argc, char **argv) {
	if (argc != 4)
		return 2;
	for (int rank = 0; rank < atoi(argv[1]); rank++) {
		if (fork() != 0)
			continue;
		pthread_t thread;
		for (int i = 1; i < atoi(argv[2]); i++)
			if (pthread_create(&thread, NULL, wake, NULL) != 0)
				return 1;
		sleep(atoi(argv[3]));
		return 0;
	}
	int status, failed = 0;
	while (wait(&status) > 0)
		failed |= status != 0;
	return failed;
}
