// beside runs on two ranks. It prints the 99th percentile of a ping-pong's round trip, and the mean
// time of a step that computes for about 100 µs and then runs an all-reduce, both in microseconds.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIPS = 1000000, STEPS = 8000, FLOATS = 1024 };

static int rising(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	static double trips[TRIPS];
	static float sums[FLOATS];
	uint64_t x = 1;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < TRIPS; i++) {
		double start = MPI_Wtime();

		for (int sender = 0; sender < 2; sender++)
			if (rank == sender)
				MPI_Send(&x, 1, MPI_UINT64_T, 1 - rank, 0, MPI_COMM_WORLD);
			else
				MPI_Recv(&x, 1, MPI_UINT64_T, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		trips[i] = MPI_Wtime() - start;
	}
	double start = MPI_Wtime();
	for (int step = 0; step < STEPS; step++) {
		for (int i = 0; i < 50000; i++) {
			x ^= x << 13, x ^= x >> 7, x ^= x << 17;
			__asm__ volatile("" : "+r"(x));
		}
		MPI_Allreduce(MPI_IN_PLACE, sums, FLOATS, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
	}
	double step = (MPI_Wtime() - start) / STEPS;
	qsort(trips, TRIPS, sizeof(*trips), rising);
	if (rank == 0)
		printf("%f %f\n", 1e6 * trips[TRIPS / 100 * 99], 1e6 * step);
	return MPI_Finalize();
}
