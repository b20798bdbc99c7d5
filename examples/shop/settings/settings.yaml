apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  banner: Welcome
  currency: EUR
