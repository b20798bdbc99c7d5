//go:build bench

package cluster

import (
	"fmt"
	"strings"
)

const (
	namespace        = "shop"
	objectsPerBundle = 10
)

// workload is what a repository holds, and what else is in the cluster.
type workload struct {
	bundles int
	// helm makes each bundle a chart.
	helm bool
	// history is the number of earlier commits.
	history int
	// unrelated is the number of Secrets and ConfigMaps of others, in the bundles' own namespace.
	unrelated int
}

func bundleName(i int) string { return fmt.Sprintf("app-%04d", i) }

// files returns the repository's content: a folder for each bundle, with a file for each object.
func (w workload) files() map[string]string {
	files := map[string]string{}
	for i := range w.bundles {
		app := bundleName(i)
		dir, name := "apps/"+app+"/", app
		// kubectl and Flux would take a fleet.yaml for a manifest, so they get a copy without it.
		files[dir+"fleet.yaml"] = "defaultNamespace: " + namespace + "\n"
		if w.helm {
			files[dir+"Chart.yaml"] = "apiVersion: v2\nname: " + app + "\nversion: 1.0.0\n"
			files[dir+"values.yaml"] = "name: " + app + "\n"
			dir, name = dir+"templates/", "{{ .Values.name }}"
		}
		for _, part := range []string{"web", "worker"} {
			files[dir+part+"-deployment.yaml"] = fill(deployment, name, part)
			files[dir+part+"-service.yaml"] = fill(service, name, part)
		}
		for _, part := range []string{"web", "worker", "flags", "limits"} {
			files[dir+part+"-config.yaml"] = fill(configMap, name, part)
		}
		files[dir+"secret.yaml"] = fill(secret, name, "")
		files[dir+"account.yaml"] = fill(account, name, "")
	}
	return files
}

// change returns a file that differs in one value, and the ConfigMap that it defines. Each n gives another bundle.
func (w workload) change(n int) (files map[string]string, object string) {
	app := bundleName(n % w.bundles)
	dir, name := "apps/"+app+"/", app
	if w.helm {
		dir, name = dir+"templates/", "{{ .Values.name }}"
	}
	return map[string]string{dir + "flags-config.yaml": strings.Replace(fill(configMap, name, "flags"), "level: info", "level: debug", 1)}, app + "-flags"
}

func fill(manifest, app, part string) string {
	return strings.NewReplacer("APP", app, "PART", part, "NAMESPACE", namespace).Replace(manifest)
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: APP-PART
  namespace: NAMESPACE
  labels:
    app: APP
spec:
  replicas: 2
  selector:
    matchLabels:
      app: APP-PART
  template:
    metadata:
      labels:
        app: APP-PART
    spec:
      serviceAccountName: APP
      containers:
        - name: PART
          image: example.com/PART:1.4.2
          ports:
            - {name: http, containerPort: 8080}
          env:
            - {name: ROLE, value: PART}
          envFrom:
            - configMapRef:
                name: APP-PART
            - secretRef:
                name: APP
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          readinessProbe:
            httpGet: {path: /ready, port: http}
`

const service = `apiVersion: v1
kind: Service
metadata:
  name: APP-PART
  namespace: NAMESPACE
spec:
  selector:
    app: APP-PART
  ports:
    - {name: http, port: 80, targetPort: http}
`

const configMap = `apiVersion: v1
kind: ConfigMap
metadata:
  name: APP-PART
  namespace: NAMESPACE
data:
  level: info
  upstream: http://APP-worker
  settings.ini: |
    [server]
    threads = 8
    timeout = 30s
`

const secret = `apiVersion: v1
kind: Secret
metadata:
  name: APP
  namespace: NAMESPACE
stringData:
  password: not-a-real-password-of-APP
`

const account = `apiVersion: v1
kind: ServiceAccount
metadata:
  name: APP
  namespace: NAMESPACE
`
