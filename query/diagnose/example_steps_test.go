package diagnose_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// The capture is of a real PyTorch job in the lab (.ci/lab), whose rank 0 computes a third longer than the others.
func ExampleSteps() {
	ctx := context.Background()
	capture, err := query.Open(ctx, "testdata/late-host")
	if err != nil {
		log.Fatal(err)
	}
	loop, err := diagnose.Steps(ctx, capture, query.Selection{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d steps of %.2f s\n", len(loop.Steps), loop.StepTime(50).Seconds())
	for _, f := range loop.Findings {
		fmt.Println(f.Kind, f.Hosts)
	}
	// Output:
	// 30 steps of 0.25 s
	// late-host [node0]
}
