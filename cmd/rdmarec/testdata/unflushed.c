// Prints a table as OSU does, and never flushes. Before each row it waits for a line of input.
#include <stdio.h>
#include <unistd.h>

int main(void) {
	char go;
	printf("# OSU MPI Bandwidth Test v7.4\n# Size      Bandwidth (MB/s)\n");
	for (int size = 1024; size <= 4096 && read(0, &go, 1) == 1; size *= 2)
		printf("%-10d%20.2f\n", size, size / 8.0);
	return 3;
}
