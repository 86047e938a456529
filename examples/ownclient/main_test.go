package main

func Example() {
	main()
	// Output:
	// writing the report
	// ran: true
	// ran: false
}
