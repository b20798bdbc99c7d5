package helm

import "strings"

func hookWithGeneratedName(s *story) {
	generated := func(name, events, policy string) files {
		text := hook(name, events, 0, policy)["app/templates/"+name+".yaml"]
		return template(name, strings.Replace(text, "name: "+name, "generateName: "+name+"-", 1))
	}
	s.commit(chart(), options(""), generated("stays", "pre-install,pre-upgrade", ""), generated("goes", "post-install", "hook-succeeded"),
		files{"app/kustomization.yaml": "images: [{name: example.test/hook, newTag: '2'}]"})
	s.once()
	s.commit(options("values: {color: blue}"))
	s.once()
	s.has("jobs", "{.items[*].metadata.generateName}", "stays- stays-")
	s.has("jobs", "{..image}", "example.test/hook:2 example.test/hook:2")
	if started := s.writes("jobs"); len(started) != 3 || !strings.HasPrefix(started[1], "goes-") {
		s.Fatalf("the Jobs %v were started", started)
	}
}
