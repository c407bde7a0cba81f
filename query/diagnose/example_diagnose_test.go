package diagnose_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func ExampleDiagnose() {
	ctx := context.Background()
	capture, err := query.Open(ctx, "run1")
	if err != nil {
		log.Fatal(err)
	}
	diagnosis, err := diagnose.Diagnose(ctx, capture, query.Selection{})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range diagnosis.Findings {
		fmt.Println(finding.Kind, finding.Hosts, finding.Devices, finding.Cost)
	}
}
