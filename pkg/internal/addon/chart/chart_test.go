package chart

import (
	"os"
	"slices"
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

func TestSet(t *testing.T) {
	for set, want := range map[string]string{
		`a.b=c`:                  `{"a":{"b":"c"}}`,
		`a=1,b=True,c=null,d=`:   `{"a":1,"b":true,"c":null,"d":""}`,
		`a=007,b=1.10,c=-3`:      `{"a":"007","b":"1.10","c":-3}`,
		`a[1].b=x,a[0]=y`:        `{"a":["y",{"b":"x"}]}`,
		`a={x,k=v,2},b={}`:       `{"a":["x","k=v",2],"b":[]}`,
		`a\.b/c=x\,y=z`:          `{"a.b/c":"x,y=z"}`,
		`a=one, two,b=k=v`:       `{"a":"one, two","b":"k=v"}`,
		`a=1,a.b=2`:              `{"a":{"b":2}}`,
		`a=99999999999999999999`: `{"a":"99999999999999999999"}`,
	} {
		edits, err := ParseSet(set)
		if got := (Values{}).With(edits...).JSON(); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v", set, got, err)
		}
	}
	if edits, _ := ParseSetString("a=1,b={true}"); string(Values{}.With(edits...).JSON()) != `{"a":"1","b":["true"]}` {
		t.Errorf("as text: %v", edits)
	}
	for _, set := range []string{"", "a", "=b", "a..b=c", "[0]=c", "a[x]=c", "a[1001]=c", "a[99999999999999999999]=c"} {
		if _, err := ParseSet(set); err == nil || fault.From(err).Kind.Exit != fault.ExitUsage {
			t.Errorf("%q gave %v", set, err)
		}
	}
}

func TestAPathReadsBackAsItIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var path Path
		for _, key := range rapid.SliceOfN(rapid.StringMatching(`[a-c.,=\[\]\\/é]{1,6}`), 1, 4).Draw(t, "keys") {
			path = append(path, Step{Key: key})
		}
		if edits, err := ParseSet(path.String() + "=x"); err != nil || len(edits) != 1 || !slices.Equal(edits[0].Path, path) {
			t.Fatalf("%s gave %v, %v", path, edits, err)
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

func TestSetJSONAndSetFile(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("a,b.pem", []byte("one\ntwo\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	fromJSON, err := ParseSetJSON(`a.b=[{"c": "x,y=z"}], d=7`)
	fromFile, fileErr := ParseSetFile("tls.crt=a,b.pem")
	want := `{"a":{"b":[{"c":"x,y=z"}]},"d":7,"tls":{"crt":"one\ntwo\n"}}`
	if got := string(Values{}.With(fromJSON...).With(fromFile...).JSON()); got != want {
		t.Errorf("got %s, %v, %v", got, err, fileErr)
	}
	for _, bad := range []string{"a=text", "a=1 2", "a=", "7"} {
		if _, err := ParseSetJSON(bad); err == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}
