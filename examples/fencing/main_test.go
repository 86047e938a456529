package main

func Example() {
	main()
	// Output:
	// new figures saved: true
	// old figures saved: false
}
