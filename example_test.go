package zrelink_test

import (
	"context"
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

func ExampleVerify() {
	input, err := os.ReadFile("testdata/sample/sample.o")
	if err != nil {
		log.Fatal(err)
	}
	output, _, err := zrelink.Optimize(input, zrelink.Options{Level: zrelink.Oz, EmitProof: true})
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := zrelink.Verify(input, output, zrelink.VerifyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Proved, "functions proved,", len(verdict.Differences), "differences")
	// Output: 6 functions proved, 0 differences
}

func ExampleLink() {
	command := zrelink.LinkCommand{
		Args:   []string{"arm-none-eabi-gcc", "-T", "flash.ld", "-Wl,--gc-sections", "main.o", "-o", "firmware.elf"},
		Stderr: os.Stderr,
	}
	report, err := zrelink.Link(context.Background(), command, zrelink.Options{Level: zrelink.Oz, Keep: []string{"boot_api_*"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("saved", report.Totals.CodeBefore-report.Totals.CodeAfter, "bytes")
}
