package tool_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"countersign/internal/fault"
	"countersign/internal/tool"
)

// FuzzCursor checks that only a cursor for this list is taken, and that the pages from it on are the rest of the list.
func FuzzCursor(f *testing.F) {
	list := func(length uint8) (all []int) {
		for i := range int(length) {
			all = append(all, i)
		}
		return all
	}
	_, rest, _ := tool.Page(tool.Paging{}, list(99), tool.FirstResults, strconv.Itoa)
	for _, cursor := range []string{"", rest.Cursor, strings.ToUpper(rest.Cursor), "+" + rest.Cursor, "-1", "0-e3b0c442", "9223372036854775807-0"} {
		f.Add(cursor, uint8(200))
		f.Add(cursor, uint8(19))
	}
	f.Fuzz(func(t *testing.T, cursor string, length uint8) {
		all, p := list(length), tool.Paging{Cursor: cursor}
		seen, rest, err := tool.Page(p, all, tool.FirstResults, strconv.Itoa)
		if p.Needed() <= tool.FirstResults {
			t.Fatalf("%d entries cannot fill a page", p.Needed())
		}
		if cursor != "" && fault.Is(err, fault.InvalidInput) {
			return
		}
		for seen = slices.Clone(seen); err == nil && rest.HasMore; {
			var page []int
			page, rest, err = tool.Page(tool.Paging{Cursor: rest.Cursor}, all, tool.FirstResults, strconv.Itoa)
			seen = append(seen, page...)
		}
		from := len(all) - len(seen)
		_, given, _ := tool.Page(tool.Paging{}, append(all[:from:from], -1), from, strconv.Itoa)
		if err != nil || !slices.Equal(seen, all[from:]) || cursor != "" && !strings.EqualFold(cursor, given.Cursor) {
			t.Fatalf("%q gives %v of %d entries: %v", cursor, seen, length, err)
		}
	})
}
