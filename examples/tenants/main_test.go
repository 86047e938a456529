package main

func Example() {
	main()
	// Output:
	// north is billed
	// south is billed
	// north is skipped
}
