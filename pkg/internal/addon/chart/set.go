package chart

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
)

// maxIndex keeps a slip from making a huge list.
const maxIndex = 1000

// The syntax of Helm's --set. A backslash takes away the meaning of the character after it.
const (
	keySyntax  = `(?:[^\\.\[=,\s]|\\.)+`
	pathSyntax = keySyntax + `(?:\.` + keySyntax + `|\[\d+\])*`
)

var startsWithKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^\s*(` + pathSyntax + `)=`) })

// ParseSet reads one --set as Helm does: a.b=c, a[0].b=c, a={b,c}, and several of
// these with commas between. Unlike in Helm, a comma that no key follows is part of the value.
func ParseSet(text string) ([]Edit, error) { return parseSet(text, false) }

// ParseSetString is ParseSet, but true, null and 7 are text too.
func ParseSetString(text string) ([]Edit, error) { return parseSet(text, true) }

func parseSet(text string, asText bool) ([]Edit, error) {
	return parsePairs(text, func(text string) (any, string, error) {
		raw, rest, _ := cutAtComma(text, func(before, after string) bool {
			inList := strings.HasPrefix(before, "{") && !strings.HasSuffix(before, "}")
			return !inList && startsWithKey().MatchString(after)
		})
		return parseValue(raw, asText), rest, nil
	})
}

// ParseSetJSON reads one --set-json.
func ParseSetJSON(text string) ([]Edit, error) {
	if strings.HasPrefix(text, "{") {
		values, err := ParseValues([]byte(text))
		return values.Edits(), err
	}
	return parsePairs(text, func(text string) (value any, rest string, _ error) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&value) != nil {
			return nil, "", fault.BadValue.New("the value of %s is not JSON", "--set-json")
		}
		return value, strings.TrimPrefix(strings.TrimSpace(text[decoder.InputOffset():]), ","), nil
	})
}

// ParseSetFile reads one --set-file, and the text files that it names.
func ParseSetFile(text string) ([]Edit, error) {
	return parsePairs(text, func(text string) (any, string, error) {
		// A backslash is a part of a path on Windows.
		name, rest, _ := cutAtComma(text, func(_, after string) bool { return startsWithKey().MatchString(after) })
		content, err := textfile.Read(name)
		return string(content), rest, err
	})
}

// parsePairs leaves what follows each KEY= to cutValue, which returns the pairs after it too.
func parsePairs(text string, cutValue func(string) (value any, rest string, err error)) (all []Edit, err error) {
	for len(all) == 0 || text != "" {
		match := startsWithKey().FindStringSubmatch(text)
		if match == nil {
			// The text is not repeated, as it may be a secret that lost its key.
			return nil, fault.Usage.New("a chart value is given as KEY=VALUE, with a key such as image.tag or hosts[0].name")
		}
		var e Edit
		if e.Path, err = parsePath(match[1]); err != nil {
			return nil, err
		}
		if e.Value, text, err = cutValue(text[len(match[0]):]); err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
}

func parsePath(text string) (path Path, err error) {
	for _, part := range regexp.MustCompile(`(?s)\[\d+\]|`+keySyntax).FindAllString(text, -1) {
		if part[0] != '[' {
			path = append(path, Step{Key: unescape(part)})
			continue
		}
		index, err := strconv.Atoi(strings.Trim(part, "[]"))
		if err != nil || index > maxIndex {
			return nil, fault.BadValue.New("%q is more than the maximum, %s", strings.Trim(part, "[]"), strconv.Itoa(maxIndex))
		}
		path = append(path, Step{Index: index})
	}
	return path, nil
}

// cutAtComma cuts at the first comma that is not escaped and that separates accepts.
func cutAtComma(text string, separates func(before, after string) bool) (before, after string, found bool) {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if text[i] == ',' && separates(text[:i], text[i+1:]) {
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

func parseValue(raw string, asText bool) any {
	if len(raw) < 2 || raw[0] != '{' || raw[len(raw)-1] != '}' {
		return parseScalar(raw, asText)
	}
	list, rest := []any{}, raw[1:len(raw)-1]
	for more := rest != ""; more; {
		var item string
		item, rest, more = cutAtComma(rest, func(_, _ string) bool { return true })
		list = append(list, parseScalar(item, asText))
	}
	return list
}

func parseScalar(raw string, asText bool) any {
	text := unescape(raw)
	number, err := strconv.ParseInt(text, 10, 64)
	switch lower := strings.ToLower(text); {
	case asText:
		return text
	case lower == "true" || lower == "false":
		return lower == "true"
	case lower == "null":
		return nil
	case err == nil && strconv.FormatInt(number, 10) == text:
		return json.Number(text)
	}
	return text
}

func unescape(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}
