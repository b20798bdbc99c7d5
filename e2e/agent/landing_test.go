package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// busyIgnoredField has a controller count in a field under a rule. Each single pass must land its
// commit or its correction, and none may set the count back.
func busyIgnoredField(s *site) {
	version := func(value string) {
		s.commit(files{
			"fleet.yaml": "correctDrift: {enabled: true}\ndiff: {comparePatches: [{kind: ConfigMap, name: web, jsonPointers: [/data/tick]}]}\n",
			"web.yaml":   fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: $NS}, data: {value: %q, tick: '0'}}\n", value),
		})
		s.once()
		s.wantValue("web", value)
	}
	version("1")

	configMaps := kubernetes.NewForConfigOrDie(s.person.Config()).CoreV1().ConfigMaps(s.ns)
	count := func(from int) (*corev1.ConfigMap, error) {
		patch := fmt.Sprintf(`[{"op":"test","path":"/data/tick","value":"%d"},{"op":"replace","path":"/data/tick","value":"%d"}]`, from, from+1)
		return configMaps.Patch(s.Context(), "web", types.JSONPatchType, []byte(patch), metav1.PatchOptions{FieldManager: "ticker"})
	}
	ctx, stop := context.WithCancel(s.Context())
	var controller sync.WaitGroup
	defer controller.Wait()
	defer stop()
	controller.Go(func() {
		for tick := 0; ctx.Err() == nil; tick++ {
			if _, err := count(tick); err != nil {
				s.Errorf("counting on from %d: %v", tick, err)
				return
			}
			time.Sleep(40 * time.Millisecond)
		}
	})
	for _, value := range []string{"2", "3", "4"} {
		version(value)
	}
	s.edit("web", "hand")
	s.once()
	s.wantValue("web", "4")
}

// previewOfLiftedObjection previews a commit that removes one limit and raises another, both of which refuse its claim.
func previewOfLiftedObjection(s *site) {
	limit := func(name, size string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: LimitRange, metadata: {name: %s, namespace: $NS}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: %s}}]}}\n", name, size)
	}
	preview := func(exitCode int, says ...string) {
		s.Helper()
		result := s.plumbline.Run(s, "diff", s.git.Dir)
		s.must(contains(result.Stdout+result.Stderr, says...))
		s.must(same(result.ExitCode, exitCode))
	}
	s.commit(files{"raised.yaml": limit("raised", "1Gi"), "removed.yaml": limit("removed", "1Gi")})
	s.once()
	s.commit(files{"claim.yaml": "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: $NS}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}\n"})
	preview(2, "maximum storage")
	s.commit(files{"raised.yaml": limit("raised", "5Gi")}, "removed.yaml")
	preview(1, "admission refuses it now", "1 to create", "1 to update", "1 to prune")
	s.kubectl("get limitrange removed --namespace $NS")
	s.once()
	preview(0)
}
