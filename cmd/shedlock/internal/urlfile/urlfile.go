// Package urlfile reads a store's URL from a file, such as a mounted secret.
package urlfile

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// maxBytes is well above the longest URL that a store can be opened with.
const maxBytes = 16 << 10

// Read returns the one line of the file at path, without a byte order mark or
// surrounding space. Its errors never show the content.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	url := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxBytes:
		return "", fmt.Errorf("%s has over %d bytes; it must hold only the store's URL", path, maxBytes)
	case url == "":
		return "", fmt.Errorf("%s is empty; it must hold the store's URL", path)
	case strings.ContainsAny(url, "\r\n\x00"):
		return "", fmt.Errorf("%s is not one line of UTF-8; it must hold only the store's URL", path)
	}
	return url, nil
}
