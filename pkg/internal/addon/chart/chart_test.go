package chart

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func values(t *testing.T, text string) Values {
	t.Helper()
	v, err := ParseValues([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func set(t *testing.T, saved string, parse func(string) (Set, error), text string) string {
	t.Helper()
	s, err := parse(text)
	if err != nil {
		t.Fatal(text, err)
	}
	got, err := values(t, saved).WithSets(s)
	if err != nil {
		t.Fatal(text, err)
	}
	return string(got.JSON())
}

func TestSetChangesSavedValues(t *testing.T) {
	for _, c := range [][3]string{
		{``, `a=1,b=True,c=null,d=`, `{"a":1,"b":true,"c":null,"d":""}`},
		{``, `a=007,b=1.10,c=9007199254740993`, `{"a":"007","b":"1.10","c":9007199254740993}`},
		{``, `a\.b/c=x\,y=z`, `{"a.b/c":"x,y=z"}`},
		{`{a: [x, {b: 1, c: 2}, z]}`, `a[1].b=3`, `{"a":["x",{"b":3,"c":2},"z"]}`},
		{`{a: [x, y]}`, `a={z}`, `{"a":["z"]}`},
		{`{a: 1, b: null, c: {d: 1}, e: [1]}`, `a.x=1,b.x=1,c[0]=1,e[0][0]=1`, `{"a":{"x":1},"b":{"x":1},"c":[1],"e":[[1]]}`},
		{`{a: {b: 1}}`, `a=null`, `{"a":null}`},
	} {
		if got := set(t, c[0], ParseSet, c[1]); got != c[2] {
			t.Errorf("%s on %s gave %s", c[1], c[0], got)
		}
	}
	if got := set(t, "", ParseSetString, "a=1,b={true}"); got != `{"a":"1","b":["true"]}` {
		t.Errorf("as text: %s", got)
	}
	for _, text := range []string{"", "hunter2", "=hunter2", "a=b,hunter2", "a[x]=c", "a[99999999]=c"} {
		if _, err := ParseSet(text); err == nil || fault.From(err).Kind.Exit != fault.ExitUsage || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestAPathReadsBackAsItIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var path Path
		for _, key := range rapid.SliceOfN(rapid.StringMatching(`[a-c.,=\[\]\\/é]{1,6}`), 1, 4).Draw(t, "keys") {
			path = append(path, Step{Key: key})
		}
		if s, err := ParseSet(path.String() + "=x"); err != nil || s.Values.At(path) != "x" {
			t.Fatalf("%s gave %v, %v", path, s.Values, err)
		}
	})
}

func TestLaterValuesWinAndLeaveTheEarlierAlone(t *testing.T) {
	const text = `{"a":{"b":1,"c":[1,2]},"d":{"e":1},"f":12345678901234567890}`
	earlier := values(t, text)
	got := earlier.With(values(t, "a: {c: [3], g: no}\nd: {}").Edits()...)
	if string(got.JSON()) != `{"a":{"b":1,"c":[3],"g":false},"d":{},"f":12345678901234567890}` || string(earlier.JSON()) != text {
		t.Errorf("%s, from %s", got.JSON(), earlier.JSON())
	}
}

func pack(t *testing.T, files map[string]string) *Archive {
	t.Helper()
	all := map[string][]byte{MetadataFile: []byte("name: a\nversion: 1.0.0")}
	for name, text := range files {
		all[name] = []byte(text)
	}
	a, err := Pack(all)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestSecrets(t *testing.T) {
	a := pack(t, map[string]string{"values.schema.json": `{"properties": {"pin": {"type": "integer", "writeOnly": true}}}`})
	got := a.Secrets().Replace(values(t, `
auth: {password: x, existingSecret: mine, secretName: mine, token: ""}
apiKey: x
env: [{name: DB_PASSWORD, value: x}, {name: LEVEL, value: debug}]
pin: 1234
secrets: {any: [x]}
tolerations: [{key: spot}]`), func(Secret) any { return "*" })
	want := `{"apiKey":"*","auth":{"existingSecret":"mine","password":"*","secretName":"mine","token":""},` +
		`"env":[{"name":"DB_PASSWORD","value":"*"},{"name":"LEVEL","value":"debug"}],"pin":"*","secrets":{"any":["*"]},"tolerations":[{"key":"spot"}]}`
	if string(got.JSON()) != want {
		t.Errorf("%s", got.JSON())
	}
}

func TestFieldsFollowReferencesButNotForEver(t *testing.T) {
	fields := pack(t, map[string]string{"values.schema.json": `{"$ref": "#/$defs/node", "$defs": {"node": {"properties": {
		"next": {"$ref": "#/$defs/node"}, "list": {"type": "array"}, "size": {"type": ["null", "integer"], "minimum": 1}}}}}`}).Fields()
	if len(fields) != 1 || fields[0].Path.String() != "size" {
		t.Fatalf("%+v", fields)
	}
	for text, valid := range map[string]bool{"2": true, " 2 ": true, "0": false, "1.5": false, "02": false, "x": false} {
		if _, err := fields[0].Parse(text); (err == nil) != valid {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestDigestDependsOnContentAlone(t *testing.T) {
	digest := func(text string) string { return pack(t, map[string]string{"a": text, "b": "", "c": ""}).Digest() }
	if first := digest("x"); first != digest("x") || first == digest("y") {
		t.Error("the digest does not follow the content")
	}
}

func TestBigNumbersStayWhole(t *testing.T) {
	a, err := Pack(map[string][]byte{MetadataFile: []byte("name: a"), "values.yaml": []byte("tokenLife: 1")})
	if err != nil {
		t.Fatal(err)
	}
	values, _ := ParseValues([]byte(`{"a.b": [1, {"tag": 20240101}], "small": 999999, "password": 12345678, "tokenLife": 86400000,
		"env": [{"name": "DB_PASSWORD", "value": 87654321}]}`))
	file, pairs := a.KeepNumbers(values)
	want := `{"a.b":[1,{"tag":20240101}],"env":[{"name":"DB_PASSWORD","value":"87654321"}],"password":"12345678","small":999999,"tokenLife":86400000}`
	if string(file.JSON()) != want || len(pairs) != 1 || pairs[0] != `a\.b[1].tag=20240101` {
		t.Errorf("got %s and %q", file.JSON(), pairs)
	}
}

func TestASecretFromAVariableBecomesTheNumberThatTheSchemaWants(t *testing.T) {
	a := pack(t, map[string]string{"values.schema.json": `{"properties": {"pin": {"type": "integer"}, "token": {"type": ["integer", "string"]}}}`})
	if file, _ := a.KeepNumbers(Values{"pin": "4711", "token": "4711"}); string(file.JSON()) != `{"pin":4711,"token":"4711"}` {
		t.Errorf("got %s", file.JSON())
	}
}

func TestSetJSON(t *testing.T) {
	for text, want := range map[string]string{
		`a.b=[{"c": "x,y=z"}],d=20240101`: `{"a":{"b":[{"c":"x,y=z"}],"e":1},"d":20240101}`,
		`{"a": {"b": 2}}`:                 `{"a":{"b":2,"e":1}}`,
	} {
		if got := set(t, "a: {e: 1}", ParseSetJSON, text); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
	for _, bad := range []string{"a=text", "a=1 2", "7", "a=[9007199254740993]"} {
		if _, err := ParseSetJSON(bad); err == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}

func TestSetFileTakesTheBytes(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"text": "\uFEFFa\r\nb\rc\x00\u0085\n", "binary": "\xff\xfe"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got := set(t, "", ParseSetFile, "tls.crt=text"); got != `{"tls":{"crt":"\ufeffa\r\nb\rc\u0000\u0085\n"}}` {
		t.Errorf("got %s", got)
	}
	for _, name := range []string{"binary", "missing"} {
		if _, err := ParseSetFile("a=" + name); !fault.Is(err, fault.BadFile) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
