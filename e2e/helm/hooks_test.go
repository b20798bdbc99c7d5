package helm

import "strings"

func hookOrder(s *story) {
	s.commit(chart(), options(""),
		hook("a-second", "pre-install", 5, "hook-succeeded"), hook("b-first", "pre-install", -1, ""),
		hook("after", "post-install,post-upgrade", 0, "", "ttlSecondsAfterFinished: 0"), hook("upgrade", "pre-upgrade", 0, ""),
		hook("leave", "pre-delete", 0, ""), hook("left", "post-delete", 0, ""), hook("never", "test,pre-rollback", 0, ""))
	s.once()
	s.once()
	s.ran("b-first a-second after")
	s.exists("job/a-second", false)
	s.exists("job/b-first", true)
	s.has("job/after", "{.spec.ttlSecondsAfterFinished}", "60")

	s.commit(options("values: {color: blue}"))
	s.once()
	s.ran("b-first a-second after upgrade after")

	s.remove("app")
	s.once()
	s.ran("b-first a-second after upgrade after leave left")
	s.exists("deployment/web", false)
	s.equal("releases", s.helm("list -q"), "")
}

func hookFailure(s *story) {
	s.commit(chart(), options("values: {hookImage: '"+badImage+"'}"), hook("migrate", "pre-install", 1, ""),
		template("account", "apiVersion: v1\nkind: ServiceAccount\n"+hookMetadata("migrate", "pre-install", 0, "hook-succeeded")))
	s.once("pre-install hook Job $NS/migrate failed")
	s.once("pre-install hook Job $NS/migrate failed")
	s.ran("migrate")
	s.exists("deployment/web", false)
	s.exists("serviceaccount/migrate", false)

	// Deleting the Job runs it again, and brings back the account that it needs.
	s.kubectl("delete job/migrate")
	s.once("failed")
	s.ran("migrate migrate")
	s.equal("accounts", strings.Join(s.writes("serviceaccounts"), " "), "migrate migrate")

	s.commit(hook("migrate", "pre-install", 1, "hook-failed"))
	s.once("failed")
	s.once("failed, and has been removed")
	s.ran("migrate migrate migrate")

	s.commit(options(""))
	s.once()
	s.history("[{3 deployed}]")
}

func hookTimeout(s *story) {
	s.commit(chart(), options("timeoutSeconds: 1, values: {hold: true}"), hook("migrate", "pre-install", 0, ""))
	s.agent.Start(s)
	s.await("ErrApplied", "timed out after 1s")
	s.kubectl("delete job/migrate")
	s.gets("job/migrate", "{.metadata.name}", "migrate")
	s.exists("deployment/web", false)
	s.resume("migrate")
	s.await("Ready")
	s.ran("migrate migrate")
}

func hookRestart(s *story) {
	s.commit(chart(), options("values: {hold: true}"), hook("migrate", "post-install,post-upgrade", 0, ""))
	daemon := s.agent.Start(s)
	s.await("WaitApplied", "migrate")
	password := s.password()
	daemon.Kill()
	s.agent.CacheDir = s.TempDir()
	daemon = s.agent.Start(s)
	s.resume("migrate")
	s.await("Ready")
	s.ran("migrate")
	s.equal("password", s.password(), password)

	// A Job that went while nobody looked may have done its work, so it is not run again.
	s.commit(options("values: {hold: true, color: blue}"))
	s.await("WaitApplied", "post-upgrade")
	daemon.Stop(s)
	s.kubectl("delete job/migrate")
	s.once("deleted before it was seen to succeed")
	s.once("deleted before it was seen to succeed")
	s.ran("migrate migrate")
}

func hookOutlivesBundle(s *story) {
	s.commit(chart(), options("values: {hold: true}"), hook("migrate", "post-install", 0, "", "ttlSecondsAfterFinished: 90"))
	daemon := s.agent.Start(s)
	s.await("WaitApplied", "migrate")
	daemon.Stop(s)
	s.remove("app")
	s.once()
	s.exists("deployment/web", false)
	s.has("job/migrate", "{.spec.ttlSecondsAfterFinished}", "90")
}

func hookRename(s *story) {
	s.commit(chart(), options(""), hook("leave", "pre-delete,post-delete", 0, ""), hook("migrate", "pre-install,pre-upgrade", 0, ""))
	s.once()
	password, uid := s.password(), s.uid("deployment/web")
	_, err := s.agent.Repo.Git(s.Context(), "mv", "app", "shop")
	s.must(err)
	s.commit()
	s.once()
	s.ran("migrate")
	s.equal("password", s.password(), password)
	s.equal("UID", s.uid("deployment/web"), uid)
	s.history("[{1 deployed}]")

	s.remove("shop")
	s.once()
	s.ran("migrate leave leave")
}

func removalReverted(s *story) {
	bundle := []files{chart(), options("values: {hookImage: '" + badImage + "'}"), hook("leave", "pre-delete", 0, "")}
	s.commit(bundle...)
	s.once()
	password := s.password()
	s.remove("app")
	s.once("pre-delete hook Job $NS/leave failed", "bring the bundle back")
	s.commit(bundle...)
	s.once()
	s.equal("password", s.password(), password)
	s.history("[{1 deployed}]")
}

func renameReverted(s *story) {
	bundle := []files{chart(), options(""), hook("migrate", "pre-upgrade", 0, "")}
	s.commit(bundle...)
	s.once()
	identity := s.identity()
	s.agent.Repo.Remove(s, "app")
	s.commit(files{"shop/fleet.yaml": "helm: [broken"})
	s.once("shop/fleet.yaml")
	s.agent.Repo.Remove(s, "shop")
	s.commit(bundle...)
	s.once()
	s.equal("identity", s.identity(), identity)
	s.ran("")
}

func atomic(s *story) {
	s.commit(chart(), options("atomic: true"), hook("check", "post-upgrade", 0, ""))
	s.agent.Start(s)
	s.await("Ready")
	password := s.password()

	s.commit(options("atomic: true, values: {color: blue, hookImage: '"+badImage+"'}"), template("new", configMap("new", "a: b")))
	s.await("ErrApplied", "check failed", "returned to the last good render")
	s.has("configmap/web", "{.data.color}", "red")
	s.gets("configmap/new", "{.metadata.name}", "")
	s.equal("password", s.password(), password)

	s.commit(options("atomic: true, timeoutSeconds: 1, values: {image: '" + badImage + "'}"))
	s.await("ErrApplied", "timed out after 1s", "returned to the last good render")
	s.has("deployment/web", "{..image}", "example.test/web:1")
	s.history("[{1 deployed}]")

	// More time is another try.
	s.commit(options("atomic: true, timeoutSeconds: 600, values: {image: '" + badImage + "'}"))
	s.await("WaitApplied", "to be ready")

	s.commit(options("atomic: true, timeoutSeconds: 600, values: {color: green}"))
	s.await("Ready")
	s.has("configmap/web", "{.data.color}", "green")
	s.ran("check check")
	s.history("[{1 superseded} {7 deployed}]")
}

// Charts use a hook to delete an object whose immutable field changes. No container runs here, so the test does it.
func hookMakesRoom(s *story) {
	frozen := func(value string) files {
		return template("frozen", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: frozen}\nimmutable: true\ndata: {a: "+value+"}\n")
	}
	s.commit(chart(), options("values: {hold: true}"), frozen("one"), hook("clear", "pre-upgrade", 0, ""))
	s.agent.Start(s)
	s.await("Ready")
	s.commit(frozen("two"))
	s.await("WaitApplied", "pre-upgrade")
	s.kubectl("delete configmap/frozen")
	s.resume("clear")
	s.await("Ready")
	s.has("configmap/frozen", "{.data.a}", "two")
}
