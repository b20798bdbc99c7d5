package diff

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// This file is an oracle for rules on lists. It shares no code with the comparison, and needs no
// alignment: it knows which entry is which by an id that is in no object.

// listKind is a field that holds a list.
type listKind struct {
	field string
	// keyed lists have the server key "name". In one that repeats, names may also be missing.
	keyed, repeats bool
}

var (
	plainList     = listKind{field: "peers", repeats: true}
	keyedList     = listKind{field: "keyed", keyed: true}
	repeatingList = listKind{field: "twins", keyed: true, repeats: true}
)

// thing is an entry of a list, or the whole spec.
type thing struct {
	id     int
	values map[string]string
	lists  map[listKind][]*thing
}

func (t *thing) clone() *thing {
	c := &thing{id: t.id, values: maps.Clone(t.values), lists: map[listKind][]*thing{}}
	for kind, list := range t.lists {
		c.lists[kind] = []*thing{}
		for _, member := range list {
			c.lists[kind] = append(c.lists[kind], member.clone())
		}
	}
	return c
}

func (t *thing) object() fields {
	object := fields{}
	for name, v := range t.values {
		object[name] = v
	}
	for kind, list := range t.lists {
		object[kind.field] = objects(list)
	}
	return object
}

func objects(list []*thing) []any {
	all := []any{}
	for _, member := range list {
		all = append(all, member.object())
	}
	return all
}

func byID(list []*thing, id int) *thing {
	if i := slices.IndexFunc(list, func(t *thing) bool { return t.id == id }); i >= 0 {
		return list[i]
	}
	return nil
}

// aims are the rest of each pointer that reaches a place. An empty one names all of it.
type aims [][]string

func (a aims) all() bool {
	return slices.ContainsFunc(a, func(rest []string) bool { return len(rest) == 0 })
}

func (a aims) begin(with func(segment string) bool) bool {
	return slices.ContainsFunc(a, func(rest []string) bool { return len(rest) > 0 && with(rest[0]) })
}

func (a aims) into(segments ...string) (below aims) {
	for _, rest := range a {
		if len(rest) == 0 {
			below = append(below, rest)
		} else if slices.Contains(segments, rest[0]) {
			below = append(below, rest[1:])
		}
	}
	return below
}

func (a aims) entry(t *thing, indexInGit int) aims {
	return a.into("*", strconv.Itoa(indexInGit), "[name="+t.values["name"]+"]", "[owner="+t.values["owner"]+"]")
}

// story is an object in git, edits to it on the cluster, and perhaps a commit.
type story struct {
	*rand.Rand
	kinds              []listKind
	count              int
	rules              aims
	earlier, git, live *thing
}

func newStory(seed uint64, kinds ...listKind) *story {
	s := &story{Rand: rand.New(rand.NewPCG(seed, 3)), kinds: kinds}
	s.earlier = &thing{values: map[string]string{"size": "1"}, lists: map[listKind][]*thing{}}
	kind := kinds[s.IntN(len(kinds))]
	s.earlier.lists[kind] = s.list(kind, true)
	for range 1 + s.IntN(3) {
		s.rules = append(s.rules, s.rule(kind, true))
	}
	s.git, s.live = s.earlier.clone(), s.earlier.clone()
	s.editLive(s.live, s.rules)
	if s.IntN(3) > 0 {
		s.editGit(s.git, s.rules)
	}
	return s
}

func (s *story) pointers() (all []string) {
	for _, segments := range s.rules {
		all = append(all, "/spec/"+strings.Join(segments, "/"))
	}
	return all
}

func (s *story) unique() string { s.count++; return fmt.Sprint("v", s.count) }

func (s *story) thing(name string) *thing {
	t := &thing{lists: map[listKind][]*thing{}, values: map[string]string{"kind": "any", "a": s.unique(), "b": s.unique(), "c": s.unique(), "weight": "1"}}
	if t.id = s.count; name != "" {
		t.values["name"] = name
	}
	return t
}

func (s *story) name(kind listKind, index int) string {
	if kind.repeats {
		return []string{"", "", "n0", "n0", "n1"}[s.IntN(5)]
	}
	return fmt.Sprint("n", index)
}

func (s *story) list(kind listKind, outer bool) (list []*thing) {
	for i := range 2 + s.IntN(3) {
		t := s.thing(s.name(kind, i))
		if inner := s.kinds[s.IntN(len(s.kinds))]; outer && s.IntN(2) == 0 {
			t.lists[inner] = s.list(inner, false)
		}
		list = append(list, t)
	}
	return list
}

// rule counts no further than 1, and git keeps two entries under it, so an index is always git's.
func (s *story) rule(kind listKind, outer bool) []string {
	picks := []string{"*", "*", "0", "1", "[name=n0]", "[name=n1]"}
	segments := []string{kind.field, picks[s.IntN(len(picks))]}
	switch choice := s.IntN(8); {
	case choice < 2:
		return []string{kind.field, "[owner=controller]"}
	case choice < 4 && outer:
		return append(segments, s.rule(s.kinds[s.IntN(len(s.kinds))], false)...)
	case choice < 7:
		return append(segments, []string{"weight", "token"}[s.IntN(2)])
	}
	return segments
}

func (s *story) insert(list []*thing, t *thing) []*thing {
	return slices.Insert(list, s.IntN(len(list)+1), t)
}

func (s *story) remove(list []*thing) ([]*thing, *thing) {
	i := s.IntN(len(list))
	removed := list[i]
	return slices.Delete(list, i, i+1), removed
}

// editLive never both deletes from a list and adds an unnamed entry to it, since nobody could tell that from an edit.
func (s *story) editLive(t *thing, rules aims) {
	for _, kind := range s.kinds {
		list, ok := t.lists[kind]
		if !ok {
			continue
		}
		here := rules.into(kind.field)
		original := list[s.IntN(len(list))].clone()
		for i, member := range list {
			for _, field := range []string{"a", "weight", "token"} {
				if s.IntN(3) == 0 {
					member.values[field] = s.unique()
				}
			}
			s.editLive(member, here.entry(member, i))
		}
		switch s.IntN(5) {
		case 0:
			list, _ = s.remove(list)
		case 1:
			list = s.insert(s.remove(list))
		case 2:
			stray := s.thing(s.name(kind, 9))
			stray.values["weight"], stray.values["token"] = s.unique(), s.unique()
			list = s.insert(list, stray)
		}
		if here.into("[owner=controller]").all() && !here.into("*", "[name=n0]", "[name=n1]").all() && s.IntN(4) > 0 {
			added := s.thing(s.unique())
			if !kind.keyed && s.IntN(2) == 0 {
				added.values = original.values // It is git's entry, but for its owner.
			} else if kind.repeats && len(list) > 0 && list[0].values["name"] != "" {
				added.values["name"] = list[0].values["name"]
			}
			added.values["owner"] = "controller"
			list = s.insert(list, added)
		}
		t.lists[kind] = list
	}
}

func (s *story) editGit(t *thing, rules aims) {
	for _, kind := range s.kinds {
		list, ok := t.lists[kind]
		if !ok {
			continue
		}
		here := rules.into(kind.field)
		switch choice := s.IntN(12); {
		case choice < 2 && len(list) > 2:
			list, _ = s.remove(list)
		case choice < 4:
			list = s.insert(s.remove(list))
		case choice < 6:
			list = s.insert(list, s.thing(s.unique()))
		case choice < 8 && kind == plainList:
			list = s.insert(list, s.thing(""))
		case choice < 9 && t.id == 0 && !here.begin(func(segment string) bool { return segment == "0" || segment == "1" }):
			delete(t.lists, kind)
			continue
		}
		for i, member := range list {
			if s.IntN(4) == 0 {
				member.values[[]string{"b", "weight"}[s.IntN(2)]] = s.unique()
			}
			s.editGit(member, here.entry(member, i))
		}
		t.lists[kind] = list
	}
}

// outcome returns what must be live after an apply. merged is set where the server keeps what git does not set.
func (s *story) outcome(earlier, git, live *thing, rules aims, merged bool) *thing {
	result := &thing{values: maps.Clone(git.values), lists: map[listKind][]*thing{}}
	for field, v := range live.values {
		_, inGit := git.values[field]
		if rules.into(field).all() && earlier.values[field] == git.values[field] || !inGit && merged {
			result.values[field] = v
		}
	}
	for kind := range live.lists {
		here := rules.into(kind.field)
		changed := !equal(objects(earlier.lists[kind]), objects(git.lists[kind]))
		switch {
		case here.all() && !changed:
			result.lists[kind] = live.lists[kind]
		case here.all() && !kind.keyed && !here.begin(func(string) bool { return true }):
			result.lists[kind] = git.lists[kind]
		default:
			result.lists[kind] = s.listOutcome(earlier.lists[kind], git.lists[kind], live.lists[kind], here, merged && kind.keyed)
		}
	}
	return result
}

func (s *story) listOutcome(earlier, git, live []*thing, rules aims, merged bool) (result []*thing) {
	sharing := func(list []*thing, t *thing) int {
		return len(slices.DeleteFunc(slices.Clone(list), func(other *thing) bool { return other.values["name"] != t.values["name"] }))
	}
	// An entry that was deleted under a rule stays deleted, until git changes it.
	wanted := slices.DeleteFunc(slices.Clone(git), func(g *thing) bool {
		e := byID(earlier, g.id)
		return byID(live, g.id) == nil && e != nil && equal(e.object(), g.object()) && rules.entry(g, slices.Index(git, g)).all()
	})
	committed := !equal(s.earlier.object(), s.git.object())
	for _, g := range wanted {
		if l := byID(live, g.id); l != nil {
			twin := sharing(wanted, g) > 1 || sharing(live, g) > 1 || committed && sharing(earlier, g) > 1
			g = s.outcome(byID(earlier, g.id), g, l, rules.entry(g, slices.Index(git, g)), merged && !twin)
		}
		result = append(result, g)
	}
	for _, l := range live {
		if byID(earlier, l.id) == nil && (rules.entry(l, -1).all() || merged && sharing(git, l)+sharing(earlier, l) == 0) {
			result = append(result, l)
		}
	}
	return result
}

// canonical spells a value without the order of its lists, its empty lists or its defaults.
func canonical(v any) string {
	var parts []string
	switch v := v.(type) {
	case fields:
		for name, member := range v {
			if text := canonical(member); text != "()" && name != "port" {
				parts = append(parts, name+":"+text)
			}
		}
	case []any:
		for _, member := range v {
			parts = append(parts, canonical(member))
		}
	default:
		return fmt.Sprint(v)
	}
	slices.Sort(parts)
	return "(" + strings.Join(parts, " ") + ")"
}

// schemaOf returns the schema of a thing, in which port has a default.
func schemaOf(kinds []listKind, depth int) fields {
	properties := fields{"port": fields{"type": "integer", "default": 80}}
	for _, name := range []string{"name", "kind", "a", "b", "c", "weight", "token", "owner", "size"} {
		properties[name] = fields{"type": "string"}
	}
	for _, kind := range kinds[:min(depth, 1)*len(kinds)] {
		items := schemaOf(kinds, depth-1)
		list := fields{"type": "array", "items": items}
		if kind.keyed {
			items["required"] = []string{"name"}
			list["x-kubernetes-list-type"], list["x-kubernetes-list-map-keys"] = "map", []string{"name"}
		}
		properties[kind.field] = list
	}
	return fields{"type": "object", "properties": properties}
}

func definitionOf(kinds ...listKind) string {
	return encode(some(fields{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": fields{"name": "widgets.example.com"},
		"spec": fields{
			"group": "example.com", "scope": "Cluster", "names": fields{"kind": "Widget", "plural": "widgets"},
			"versions": []any{fields{"name": "v1", "served": true, "storage": true, "schema": fields{
				"openAPIV3Schema": fields{"type": "object", "properties": fields{"spec": schemaOf(kinds, 2)}},
			}}},
		},
	}))
}
