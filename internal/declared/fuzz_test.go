package declared

import (
	"slices"
	"strings"
	"testing"
)

const smallMetadata = `<Schema><EnumType Name="State"><Member Name="Open"/><Member Name="Shut"/></EnumType>
<EntityType Name="Thing"><Key><PropertyRef Name="dataAreaId"/><PropertyRef Name="Id"/></Key>
<Property Name="dataAreaId" Type="Edm.String"/><Property Name="Id" Type="Edm.String"><Annotation Term="a.AllowEdit" Bool="false"/></Property>
<Property Name="Note" Type="Edm.String"><Annotation Term="a.IsRequired" Bool="true"/></Property>
<Property Name="State" Type="a.State"/><Property Name="Rate" Type="Edm.Decimal"/><Property Name="Held" Type="a.NoYes"/></EntityType>
<EntitySet Name="Things" EntityType="a.Thing"/></Schema>`

// FuzzDraft checks that $metadata, which the ERP wrote, stays data: a draft is a
// tool of the kind asked for, on the set asked for, and offers the ERP's own members.
func FuzzDraft(f *testing.F) {
	targets := []string{"lookup", "search", "create", "update"}
	for i, target := range targets {
		if _, err := Draft(strings.NewReader(smallMetadata), Outline{Set: "Things", Target: target, Area: "custom"}); err != nil {
			f.Fatal(err)
		}
		f.Add(smallMetadata, uint8(i))
	}
	f.Add(strings.Replace(smallMetadata, `"Open"`, `'a", "b'`, 1), uint8(3))
	f.Add(strings.Replace(smallMetadata, `"Open"`, `'a"]}&#10;  planted: {type: enum, enum: State, values: ["b'`, 1), uint8(3))
	f.Fuzz(func(t *testing.T, metadata string, i uint8) {
		target := targets[int(i)%len(targets)]
		draft, err := Draft(strings.NewReader(metadata), Outline{Set: "Things", Target: target, Area: "custom"})
		if err != nil {
			return
		}
		compiled, err := parse(nil, "draft", draft, nil)
		if err != nil {
			t.Fatal(err)
		}
		e, _ := readEntity(strings.NewReader(metadata), "Things")
		for _, f := range compiled.Arguments {
			offered := func(p property) bool { return slices.Equal(f.Values, e.members[p.enum()]) }
			if f.Values != nil && !slices.ContainsFunc(e.Properties, offered) {
				t.Fatalf("%s offers %q:\n%s", f.Name, f.Values, draft)
			}
		}
		if writes := target == "create" || target == "update"; writes != (compiled.Plan != nil) || !strings.Contains(draft, "\n  entity: "+e.set+"\n") {
			t.Fatalf("this is no %s of Things:\n%s", target, draft)
		}
	})
}
