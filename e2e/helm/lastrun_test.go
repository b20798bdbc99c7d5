package helm

import "strings"

// The scheduling gate keeps the node away from the pod, so the test reports for the kubelet.
func hookNeverStarts(s *story) {
	migration := func(spec string) files {
		return template("migrate", "apiVersion: batch/v1\nkind: Job\n"+hookMetadata("migrate", "pre-install", 0, "")+
			"spec:\n  template:\n    spec: {"+spec+"restartPolicy: Never, containers: [{name: hook, image: example.test/hook:1}]}\n")
	}
	s.commit(chart(), options("timeoutSeconds: 600"), migration("schedulingGates: [{name: example.test/held}], "))
	s.agent.Start(s)
	s.gets("job/migrate", "{.status.active}", "1")
	s.commit(migration(""))
	s.await("WaitApplied", "the last run of")
	s.ran("migrate")
	s.kubectl("patch pod/" + s.get("pods", "{.items[0].metadata.name}") + " --subresource=status --type=merge -p " +
		`{"status":{"containerStatuses":[{"name":"hook","state":{"waiting":{"reason":"ImagePullBackOff"}}}]}}`)
	s.await("Ready")
	s.ran("migrate migrate")
}

func hookWithGeneratedName(s *story) {
	generated := func(name, events, policy string) files {
		text := hook(name, events, 0, policy)["app/templates/"+name+".yaml"]
		return template(name, strings.Replace(text, "name: "+name, "generateName: "+name+"-", 1))
	}
	s.commit(chart(), options(""), generated("stays", "pre-install,pre-upgrade", ""), generated("goes", "post-install,pre-delete", "hook-succeeded"),
		files{"app/kustomization.yaml": "images: [{name: example.test/hook, newTag: '2'}]"})
	s.once()
	s.commit(options("values: {color: blue}"))
	s.once()
	s.has("jobs", "{.items[*].metadata.generateName}", "stays- stays-")
	s.has("jobs", "{..image}", "example.test/hook:2 example.test/hook:2")
	if started := s.writes("jobs"); len(started) != 3 || !strings.HasPrefix(started[1], "goes-") {
		s.Fatalf("the Jobs %v were started", started)
	}
	s.helm("uninstall web")
	s.exists("configmap/web", false)
}
