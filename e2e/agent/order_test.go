package agent

import (
	"errors"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

func dependsOnHealth(s *site) {
	image := s.ns + ":1"
	s.node.FailImage(image)
	s.commit(files{
		"db/fleet.yaml": "labels: {tier: data}\n", "db/db.yaml": configMap("db", "git") + deployment("db", image, "db"),
		"named/fleet.yaml": "dependsOn: [{name: shop-db}]\n", "named/a.yaml": configMap("named", "1"),
		"selected/fleet.yaml": "dependsOn: [{selector: {matchLabels: {tier: data}}}]\n", "selected/a.yaml": configMap("selected", "1"),
	})
	s.start()
	s.awaitBundle("shop-db", api.NotReady)
	for _, name := range []string{"named", "selected"} {
		s.awaitBundle("shop-"+name, api.ErrApplied, "not ready: [shop-db]")
		s.wantValue(name, absent)
	}
	s.node.RestoreImage(image)
	s.awaitRepo("Ready")

	s.edit("db", "hand")
	s.awaitBundle("shop-db", api.Modified)
	s.commit(files{"named/a.yaml": configMap("named", "2"), "selected/a.yaml": configMap("selected", "2")})
	s.awaitValue("named", "2")
	s.awaitValue("selected", "2")
}

func dependsOnOtherRepository(s *site) {
	image := s.ns + ":1"
	s.node.FailImage(image)
	s.commit(files{
		"db/fleet.yaml": "labels: {tier: data}\n", "db/db.yaml": deployment("db", image, "db"),
		"web/fleet.yaml": "dependsOn: [{name: infra-db}, {selector: {matchLabels: {tier: data}}}]\n", "web/a.yaml": configMap("web", "git"),
	})
	s.start("--path", "web")
	s.awaitBundle("shop-web", api.ErrApplied, `no bundle matches "infra-db"`)
	s.start("--path", "db", "--name", "infra")
	s.awaitBundle("shop-web", api.ErrApplied, "not ready: [infra-db]")
	s.wantValue("web", absent)
	s.node.RestoreImage(image)
	s.awaitValue("web", "git")
}

func dependsOnCycle(s *site) {
	s.commit(files{
		"a/fleet.yaml": "dependsOn: [{name: shop-b}]\n", "a/a.yaml": configMap("a", "git"),
		"b/fleet.yaml": "dependsOn: [{name: shop-a}]\n", "b/b.yaml": configMap("b", "git"),
		"c/fleet.yaml": noOptions, "c/c.yaml": configMap("c", "git"),
	})
	s.fail("cycle: shop-a -> shop-b -> shop-a", s.agentArgs("--once")...)
	s.wantValue("a", absent)
	s.wantValue("c", "git")
	s.commit(files{"b/fleet.yaml": noOptions})
	s.once()
	s.wantValue("a", "git")
}

func ignoredConditions(s *site) {
	s.commit(files{"base/fleet.yaml": noOptions, "base/all.yaml": widgets + widget})
	s.start()
	s.awaitRepo("Ready")
	one := object.Ref{APIVersion: s.ns + ".example.com/v1", Kind: "Widget", Namespace: s.ns, Name: "one"}
	s.patch(one, "widget-operator", `{"status":{"conditions":[{"type":"Ready","status":"False","reason":"Dormant"}]}}`)
	s.commit(files{"web/fleet.yaml": noOptions, "web/a.yaml": configMap("web", "1")})
	s.awaitRepo("NotReady", "Dormant")

	s.commit(files{
		"base/fleet.yaml": "ignore: {conditions: [{type: Ready, reason: Dormant}]}\n",
		"web/fleet.yaml":  "dependsOn: [{name: shop-base}]\n", "web/a.yaml": configMap("web", "2"),
	})
	s.awaitRepo("Ready")
	s.wantValue("web", "2")
	s.patch(one, "widget-operator", `{"status":{"conditions":[{"type":"Ready","status":"False","reason":"Broken"}]}}`)
	s.awaitBundle("shop-base", api.NotReady, "Broken")
}

func configOutlivesRollout(s *site) {
	version := func(n string) files {
		return files{
			"config/fleet.yaml": noOptions, "config/a.yaml": configMap("shared-"+n, "git"),
			"web/fleet.yaml": noOptions, "web/a.yaml": configMap("own-"+n, "git") +
				strings.Replace(deployment("web", s.ns+":"+n, "own-"+n), "envFrom: [", "envFrom: [{configMapRef: {name: shared-"+n+"}}, ", 1),
		}
	}
	s.commit(version("1"))
	daemon := s.start()
	s.awaitRepo("Ready")
	s.node.FailImage(s.ns + ":2")
	s.commit(version("2"))
	s.awaitRepo("NotReady")
	daemon.Stop(s)
	s.once()
	for _, name := range []string{"shop-config", "shop-web"} {
		await(s, s.bundle(name), func(d *api.BundleDeployment) error {
			if len(d.Status.RetainedStatus) != 1 {
				return errors.New("want one retained object")
			}
			return errors.Join(same(len(d.Status.ModifiedStatus), 0), contains(d.Status.RetainedStatus[0].Reason, "until it has rolled out"))
		})
	}
	s.wantValue("own-1", "git")
	s.wantValue("shared-1", "git")

	s.awaitLog(s.start(), "bundle=shop-config state=Ready")
	s.node.RestoreImage(s.ns + ":2")
	s.awaitValue("own-1", absent)
	s.awaitValue("shared-1", absent)
}

func definitionAndInstance(s *site) {
	s.commit(files{"a/fleet.yaml": noOptions, "a/widget.yaml": widget, "z/fleet.yaml": noOptions, "z/definition.yaml": widgets})
	s.once()
	s.must(same(s.kubectl("get widgets.$NS.example.com one --output=jsonpath={.spec.size}"), "1"))
}
