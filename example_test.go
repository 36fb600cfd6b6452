package zrelink_test

import (
	"fmt"
	"log"
	"os"

	"github.com/zrelink/zrelink"
)

func ExampleOptimize() {
	input, err := os.ReadFile("testdata/sample/sample.o")
	if err != nil {
		log.Fatal(err)
	}
	_, report, err := zrelink.Optimize(input, zrelink.Options{Name: "sample.o", Level: zrelink.O0})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Totals.CodeBefore, "bytes of code became", report.Totals.CodeAfter)
	// Output: 722 bytes of code became 722
}
