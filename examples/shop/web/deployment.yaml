apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: nginx
          ports:
            - name: http
              containerPort: 80
          resources:
            requests:
              # The server stores these as 500m and 1Gi. That is not drift.
              cpu: "0.5"
              memory: 1024Mi
          volumeMounts:
            - name: settings
              mountPath: /usr/share/nginx/html/settings
      volumes:
        - name: settings
          configMap:
            name: settings
