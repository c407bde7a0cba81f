// job keeps every core busy for SECONDS, and prints how much work it got done.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_llong rounds;

static void *work(void *unused)
{
	for (uint64_t x = 1;; rounds++)
		for (int i = 0; i < 100000; i++) {
			x ^= x << 13, x ^= x >> 7, x ^= x << 17;
			__asm__ volatile("" : "+r"(x));
		}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (long i = sysconf(_SC_NPROCESSORS_ONLN); i > 0; i--)
		if (argc != 2 || pthread_create(&thread, NULL, work, NULL))
			return 2;
	usleep(atof(argv[1]) * 1e6);
	printf("%lld\n", (long long)rounds);
}
