package value

import "strings"

// Nearest returns the candidate that word is most likely a slip for, or "" when
// none is close. Of equally close candidates it returns the first.
func Nearest(word string, candidates []string) string {
	if word == "" || len(word) > maxLength {
		return ""
	}
	word = strings.ToLower(word)
	typed := []rune(word)
	limit := max(1, (len(typed)+1)/3)
	best, bestCost := "", limit+1
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		cost := editDistance(typed, []rune(lower))
		if len(typed) >= 3 && strings.Contains(lower, word) {
			cost = min(cost, limit) // Part of a name, such as "metrics", counts as barely close.
		}
		if cost < bestCost {
			best, bestCost = candidate, cost
		}
	}
	return best
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			replace := d[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			d[i][j] = min(replace, d[i-1][j]+1, d[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
