package linkdriver

import "strings"

// glob matches as linkers do: a star also matches slashes.
func glob(pattern, name string) bool {
	var p, n int
	star, resume := -1, 0
	for n < len(name) {
		if p < len(pattern) && pattern[p] == '*' {
			p++
			star, resume = p, n
		} else if length := matchByte(pattern[p:], name[n]); length > 0 {
			p, n = p+length, n+1
		} else if star >= 0 {
			resume++
			p, n = star, resume
		} else {
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// matchByte returns the length of the first element of pattern if it matches c, or 0.
func matchByte(pattern string, c byte) int {
	if pattern == "" {
		return 0
	}
	end := strings.IndexByte(pattern, ']')
	if pattern[0] != '[' || end < 2 {
		if pattern[0] == '?' || pattern[0] == c {
			return 1
		}
		return 0
	}
	set, negated, found := pattern[1:end], pattern[1] == '!' || pattern[1] == '^', false
	if negated {
		set = set[1:]
	}
	for i := 0; i < len(set); i++ {
		if i+2 < len(set) && set[i+1] == '-' {
			found = found || set[i] <= c && c <= set[i+2]
			i += 2
		} else {
			found = found || set[i] == c
		}
	}
	if found == negated {
		return 0
	}
	return end + 1
}
