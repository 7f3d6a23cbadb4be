package addon

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxValueKiB keeps a value well inside what an object or an argument can hold.
const maxValueKiB = 256

// Setting is one typed setting of an addon.
type Setting struct {
	Name        string `yaml:"name"`
	Type        Type   `yaml:"type"`
	Description string `yaml:"description"`
	// Required stops the addon from rendering while the setting is empty.
	Required bool `yaml:"required"`
	// Items is the type of a list's elements.
	Items Type `yaml:"items"`
	// Min and Max are inclusive bounds for an int, a duration or a size.
	Min string `yaml:"min"`
	Max string `yaml:"max"`
	// Values are an enum's choices.
	Values []string `yaml:"values"`
	// Pattern is a regular expression that the whole of a value must match.
	Pattern string `yaml:"pattern"`
	// Recommended is a value that suits most users better than the default, which scripts rely on.
	Recommended string `yaml:"recommended"`
	// Zero is a word, such as never, that stands for a duration, a size or a number of zero.
	Zero string `yaml:"zero"`
	// AskIf has, for earlier settings, the values with which this one has an effect. The prompt passes over it otherwise.
	AskIf map[string][]string `yaml:"askIf"`
	// RawDefault is the default as addon.yaml spells it.
	RawDefault yaml.Node `yaml:"default"`
	// Default is in canonical spelling, and empty if there is none.
	Default profile.Value `yaml:"-"`

	pattern *regexp.Regexp
}

// IsSecret reports whether the setting is declared secret. Addon.Hides knows of other secrets too.
func (s *Setting) IsSecret() bool {
	return s.scalar() == TypeSecret || s.scalar() == TypeCertificate
}

// IsText reports whether templates take the value as it is, and compute nothing from it.
func (s *Setting) IsText() bool {
	return s.IsSecret() || s.scalar() == TypeString || s.scalar() == TypeURL
}

// scalar is the type of the value or, for a list, of each element.
func (s *Setting) scalar() Type {
	if s.Type == TypeList {
		return s.Items
	}
	return s.Type
}

// prepare validates the declaration and works out the default. An error comes
// with the key of addon.yaml that is at fault.
func (s *Setting) prepare() (key string, err error) {
	if s.Type == "" {
		s.Type = TypeString
	}
	if s.Type == TypeList && s.Items == "" {
		s.Items = TypeString
	}
	s.Description = strings.Join(strings.Fields(s.Description), " ")
	misplaced := func(key string) (string, error) {
		return key, errors.New(i18n.T("%s does not apply to the type %s", key, s.Type))
	}
	switch {
	case s.Type != TypeList && !slices.Contains(scalarTypes, s.Type):
		return "type", notOneOf(s.Type, append(slices.Clone(scalarTypes), TypeList))
	case s.Type != TypeList && s.Items != "":
		return misplaced("items")
	case !slices.Contains(scalarTypes, s.scalar()):
		return "items", notOneOf(s.Items, scalarTypes)
	case s.Items == TypeCertificate:
		return misplaced("items")
	case s.scalar() == TypeEnum && len(s.Values) == 0:
		return "values", missingKey("values")
	case s.scalar() != TypeEnum && len(s.Values) > 0:
		return misplaced("values")
	case s.Zero != "" && !s.Type.ordered():
		return misplaced("zero")
	}
	for _, bound := range [][2]string{{"min", s.Min}, {"max", s.Max}} {
		if bound[1] == "" {
			continue
		}
		if !s.scalar().ordered() {
			return misplaced(bound[0])
		}
		// Each bound must itself be a valid value, so min cannot exceed max.
		if _, err := s.parseScalar(bound[1]); err != nil {
			return bound[0], err
		}
	}
	if s.Pattern != "" {
		if s.pattern, err = regexp.Compile(`^(?:` + s.Pattern + `)$`); err != nil {
			return "pattern", err
		}
	}
	if s.Default, err = s.parseDefault(); err != nil || s.Recommended == "" {
		return "default", err
	}
	if s.Type == TypeList || s.IsSecret() {
		return misplaced("recommended")
	}
	s.Recommended, err = s.parseScalar(s.Recommended)
	return "recommended", err
}

func (s *Setting) parseDefault() (profile.Value, error) {
	n := &s.RawDefault
	switch {
	case n.Kind == 0 || n.Tag == "!!null":
		return s.empty(), nil
	case n.Kind == yaml.ScalarNode:
		return s.Check(profile.Value{Text: n.Value})
	}
	items := []string{}
	if err := n.Decode(&items); err != nil {
		return profile.Value{}, errors.New(i18n.T("the default must be text or a list of texts"))
	}
	return s.ParseList(items)
}

func (s *Setting) empty() profile.Value {
	switch {
	case s.Type == TypeList:
		return profile.Value{List: []string{}}
	case s.Type == TypeBool && !s.Required:
		return profile.Value{Text: "false"}
	}
	return profile.Value{}
}

// Parse reads what a user typed, and returns it in canonical spelling. A list
// is separated by commas, with \, for a comma inside an element. A certificate
// may be given as the paths of its files. Errors never repeat a secret.
func (s *Setting) Parse(text string) (profile.Value, error) {
	if s.Type == TypeCertificate && strings.TrimSpace(text) != "" && !strings.Contains(text, pemHeader) {
		var err error
		if text, err = readCertificateFiles(text); err != nil {
			return profile.Value{}, s.invalid(err, "")
		}
	}
	return s.Check(profile.Value{Text: text})
}

// Check is Parse for a value that is stored or declared. It reads no file.
func (s *Setting) Check(v profile.Value) (profile.Value, error) {
	switch {
	case v.List != nil:
		return s.ParseList(v.List)
	case s.Type == TypeList && s.Items.isOneWord():
		return s.ParseList(splitList(strings.Join(strings.Fields(v.Text), ",")))
	case s.Type == TypeList:
		return s.ParseList(splitList(v.Text))
	case v.Text == "" && s.mayBeEmpty():
		return profile.Value{}, nil
	}
	text, err := s.parseScalar(v.Text)
	if err != nil {
		return profile.Value{}, s.invalid(err, v.Text)
	}
	return profile.Value{Text: text}, nil
}

// mayBeEmpty reports whether a user can clear the setting. A typed setting with
// a default cannot be cleared, as the addon's templates count on a value.
func (s *Setting) mayBeEmpty() bool {
	return s.Default.Text == "" || s.Type == TypeString && s.pattern == nil || s.IsSecret()
}

// ParseList is Parse for a list whose elements are already separate.
func (s *Setting) ParseList(items []string) (profile.Value, error) {
	if s.Type != TypeList {
		return profile.Value{}, fault.BadValue.New("%s takes one value, not a list", s.Name)
	}
	list := make([]string, len(items))
	for i, item := range items {
		var err error
		if list[i], err = s.parseScalar(item); err != nil {
			return profile.Value{}, s.invalid(err, item)
		}
	}
	return profile.Value{List: list}, nil
}

// checkAskIf brings the values of AskIf into their settings' canonical spelling.
func (s *Setting) checkAskIf(earlier []*Setting) (err error) {
	for name, values := range s.AskIf {
		i := slices.IndexFunc(earlier, func(other *Setting) bool { return other.Name == name })
		if i < 0 {
			return errors.New(i18n.T("no setting named %s comes before this one", name))
		}
		for j, text := range values {
			if values[j], err = earlier[i].parseScalar(text); err != nil {
				return err
			}
		}
	}
	return nil
}

// HasEffect reports whether the setting matters beside the values of the earlier ones.
func (s *Setting) HasEffect(earlier map[string]profile.Value) bool {
	for name, values := range s.AskIf {
		if !slices.Contains(values, earlier[name].Text) {
			return false
		}
	}
	return true
}

// Offer is Format for a prompt, which has the setting's word for zero.
func (s *Setting) Offer(v profile.Value) string {
	if n, ok := s.Type.magnitude(v.Text); s.Zero != "" && ok && n == 0 {
		return s.Zero
	}
	return s.Format(v)
}

// Format spells a value so that Parse reads it back, secrets included.
func (s *Setting) Format(v profile.Value) string {
	if v.List == nil {
		return v.Text
	}
	items := make([]string, len(v.List))
	for i, item := range v.List {
		items[i] = strings.ReplaceAll(item, ",", `\,`)
		if strings.HasSuffix(item, `\`) {
			items[i] += " " // Or the backslash would escape the separator.
		}
	}
	return strings.Join(items, ",")
}

func (s *Setting) invalid(cause error, text string) error {
	if !s.IsSecret() { // The errors of those types quote nothing.
		cause = redact.New(s.secretsIn(profile.Value{Text: text}, false)...).Error(cause)
	}
	return fault.BadValue.Wrap(cause, "bad value for %s", s.Name)
}

func (s *Setting) parseScalar(text string) (string, error) {
	if len(text) > maxValueKiB<<10 {
		return "", fault.BadValue.New("it is longer than %d KiB", maxValueKiB)
	}
	// Neither JSON nor a program's arguments could carry these unchanged.
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", fault.BadValue.New("it is not UTF-8 text")
	}
	if s.Zero != "" && strings.EqualFold(strings.TrimSpace(text), s.Zero) {
		if text = "0"; s.Type == TypeDuration {
			text = "0s"
		}
	}
	canonical, err := s.scalar().parse(text, s.Values)
	if err != nil {
		return "", err
	}
	if s.pattern != nil && !s.pattern.MatchString(canonical) {
		return "", fault.BadValue.New("it does not match the pattern %s", s.Pattern)
	}
	return canonical, s.checkBounds(text, canonical)
}

func (s *Setting) checkBounds(typed, canonical string) error {
	t := s.scalar()
	if low, ok := t.magnitude(s.Min); ok {
		if n, _ := t.magnitude(canonical); n < low {
			return fault.BadValue.New("%q is less than the minimum, %s", typed, s.Min)
		}
	}
	if high, ok := t.magnitude(s.Max); ok {
		if n, _ := t.magnitude(canonical); n > high {
			return fault.BadValue.New("%q is more than the maximum, %s", typed, s.Max)
		}
	}
	return nil
}

// splitList cuts at commas and line ends, and drops the space around each element.
func splitList(text string) []string {
	items := []string{}
	var item strings.Builder
	flush := func() {
		if trimmed := strings.TrimSpace(item.String()); trimmed != "" {
			items = append(items, trimmed)
		}
		item.Reset()
	}
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], `\,`):
			item.WriteByte(',')
			i++
		case text[i] == ',' || text[i] == '\n':
			flush()
		default:
			item.WriteByte(text[i])
		}
	}
	flush()
	return items
}
