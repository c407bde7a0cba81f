/* ranks STATUS: adds up the ranks. Then, unless STATUS is 0, rank 0 fails
 * with it while the others wait for it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	int rank, sum, status = atoi(argv[1]);

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	printf("sum %d\n", sum);
	if (rank == 0 && status != 0)
		return status;
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
