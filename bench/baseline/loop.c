// loop makes the calls that a sampler makes, at the same deadlines, and stores nothing.
//
//	loop CALL HERTZ SECONDS sleep|spin THREADS
//
// CALL is netdev (lo), netlink or uverbs (the guest's rxe0), or none. At 0 Hz it
// does not wait. It prints the deadlines, and the calls that it made.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL
#define ITEMS 16

static void (*call)(void);
static int64_t interval, length;
static int spin, fd;
static atomic_llong deadlines, calls;

static void need(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static void call_nothing(void) {}

static struct {
	struct nlmsghdr header;
	uint32_t words[4];
} message;

static void call_netlink(void)
{
	static union {
		struct nlmsghdr header;
		char bytes[32768];
	} reply;

	need(write(fd, &message, message.header.nlmsg_len) > 0, "write");
	need(read(fd, &reply, sizeof(reply)) > 0 && reply.header.nlmsg_type != NLMSG_ERROR, "read");
}

static void open_netlink(int protocol, int type, const void *payload, size_t size)
{
	need((fd = socket(AF_NETLINK, SOCK_RAW, protocol)) >= 0, "socket");
	message.header = (struct nlmsghdr){NLMSG_LENGTH(size), type, NLM_F_REQUEST, 0, 0};
	memcpy(message.words, payload, size);
	call = call_netlink;
}

// Mirrors struct ib_uverbs_ioctl_hdr with its attributes.
static struct command {
	uint16_t length, object, method, count;
	uint64_t reserved;
	uint32_t driver, reserved_too;
	struct {
		uint16_t id, length, flags, reserved;
		uint64_t data;
	} attributes[4];
} command;

static void call_uverbs(void) { need(ioctl(fd, 0xC0181B01, &command) == 0, "ioctl"); }

static void open_uverbs(void)
{
	enum { RXE = 14, DEVICE = 0, GET_CONTEXT = 3, COUNTERS = 15, CREATE = 0, READ = 2 };
	static uint64_t items[ITEMS], values[ITEMS], times[ITEMS];

	for (int i = 0; i < ITEMS; i++)
		items[i] = 128 + i;
	need((fd = open("/dev/infiniband/uverbs0", O_RDWR)) >= 0, "uverbs0");
	command = (struct command){24, DEVICE, GET_CONTEXT, 0, .driver = RXE};
	call_uverbs();
	command = (struct command){40, COUNTERS, CREATE, 1, .driver = RXE, .attributes = {{0, 0, 1, 0, 0}}};
	call_uverbs();
	uint64_t handle = command.attributes[0].data;
	command = (struct command){88, COUNTERS, READ, 4, .driver = RXE, .attributes = {
		{0, 0, 1, 0, handle},
		{1, sizeof(values), 1, 0, (uintptr_t)values},
		{3, sizeof(items), 1, 0, (uintptr_t)items},
		{4, sizeof(times), 1, 0, (uintptr_t)times},
	}};
	call = call_uverbs;
}

static int64_t now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * SECOND + t.tv_nsec;
}

// Like a sampler, it calls for the latest deadline that has come, and skips older ones.
static void *run(void *unused)
{
	prctl(PR_SET_TIMERSLACK, 1);
	int64_t first = (now() / interval + 1) * interval, next = first, made = 0;

	while (next < first + length) {
		int64_t t;

		while ((t = now()) < next)
			if (!spin)
				clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){next / SECOND, next % SECOND}, NULL);
		call();
		made++;
		next = (t / interval + 1) * interval;
	}
	deadlines += (next - first) / interval;
	calls += made;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[64];

	if (argc != 6 || atoi(argv[5]) > 64) {
		fputs("usage: loop CALL HERTZ SECONDS sleep|spin THREADS\n", stderr);
		return 2;
	}
	call = call_nothing;
	if (!strcmp(argv[1], "netdev"))
		open_netlink(NETLINK_ROUTE, RTM_GETSTATS, (uint32_t[]){0, if_nametoindex("lo"), IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64)}, 12);
	else if (!strcmp(argv[1], "netlink")) // STAT_GET of device 0, port 1
		open_netlink(NETLINK_RDMA, 5 << 10 | 17, (uint32_t[]){1 << 16 | 8, 0, 3 << 16 | 8, 1}, 16);
	else if (!strcmp(argv[1], "uverbs"))
		open_uverbs();
	interval = atoll(argv[2]) ? SECOND / atoll(argv[2]) : 1;
	length = atof(argv[3]) * SECOND;
	spin = !strcmp(argv[4], "spin");
	for (int i = 0; i < atoi(argv[5]); i++)
		need(!pthread_create(&threads[i], NULL, run, NULL), "pthread_create");
	for (int i = 0; i < atoi(argv[5]); i++)
		pthread_join(threads[i], NULL);
	printf("%lld %lld\n", (long long)deadlines, (long long)calls);
}
